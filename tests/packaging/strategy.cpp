#include <eddy.hpp>
#include <iostream>

struct signal_row {
    eddy_symbol sym;
    double mean;
};

int main()
{
    const eddy_column columns[] = {
        EDDY_COLUMN(signal_row, sym, EDDY_SYMBOL), EDDY_COLUMN(signal_row, mean, EDDY_DOUBLE), {}};
    eddy_sub_options options{};
    options.columns = columns;
    options.from = EDDY_OLDEST;
    eddy::subscriber<signal_row> signals("signals", options);
    for (int i = 0; i < 3; i++) {
        const signal_row *row = signals.next();
        std::cout << signals.text(row->sym) << ' ' << row->mean << '\n';
    }
}
