// A user's program against eddy.hpp. It prints what it reads.
#include <eddy.hpp>

#include <iostream>

struct Order {
    int64_t id;
    eddy_symbol sym;
    eddy_span note;
};

static const eddy_column columns[] = {EDDY_COLUMN(Order, id, EDDY_LONG),
                                      EDDY_COLUMN(Order, sym, EDDY_SYMBOL),
                                      EDDY_COLUMN(Order, note, EDDY_STRING),
                                      {0}};

static eddy::subscriber<Order> subscribe()
{
    eddy_sub_options options{};
    options.columns = columns;
    options.from = EDDY_OLDEST;
    options.name = "book";
    options.durable = true;
    return {"orders", options};
}

int main()
{
    try {
        subscribe();
    } catch (const eddy::error &error) {
        std::cout << (error.code() == std::errc::no_such_file_or_directory) << ' '
                  << std::string(error.what()).substr(0, 26) << '\n';
    }
    eddy_pub_options options{};
    options.columns = columns;
    options.create = true;
    eddy::publisher<Order> pub("orders", options);
    pub.publish(Order{1, pub.intern("AAPL"), eddy::span("first")});
    const Order batch[] = {{2, pub.intern("MSFT"), eddy::span("second")}, {3, 0, {}}};
    pub.publish(batch, 2);
    pub.end();
    try {
        auto sub = subscribe();
        sub.next();
        sub.next();
        throw std::runtime_error("while handling the second");
    } catch (const std::runtime_error &) {
        auto sub = subscribe();
        while (const Order *order = sub.next(std::chrono::seconds(5)))
            std::cout << sub.offset() << ' ' << sub.text(order->sym) << ' ' << eddy::text(order->note) << '\n';
        std::cout << sub.ended() << '\n';
    }
}
