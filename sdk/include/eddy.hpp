// eddy.hpp: eddy.h for C++17. Handles close themselves, and failures throw. A timeout is no failure.
#ifndef EDDY_HPP
#define EDDY_HPP

#include <eddy.h>

#include <chrono>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>

namespace eddy
{

using timeout = std::chrono::nanoseconds;
inline constexpr timeout forever{EDDY_FOREVER};

// The last failure of this thread: code() is its errno, and what() is eddy_error().
class error : public std::system_error
{
  public:
    error() : std::system_error(errno, std::generic_category()), message_(eddy_error())
    {
    }
    const char *what() const noexcept override
    {
        return message_.what();
    }

  private:
    std::runtime_error message_; // copied without throwing
};

inline std::string_view text(eddy_span cell)
{
    return {static_cast<const char *>(cell.data), cell.length};
}

inline eddy_span span(std::string_view text)
{
    return {text.data(), text.size()};
}

namespace detail
{

struct closer {
    void operator()(eddy_pub *pub) const
    {
        eddy_pub_close(pub);
    }
    // A row whose handling threw has not been handled.
    void operator()(eddy_sub *sub) const
    {
        (std::uncaught_exceptions() > exceptions ? eddy_sub_abandon : eddy_sub_close)(sub);
    }
    int exceptions = std::uncaught_exceptions();
};

inline void require(bool done)
{
    if (!done)
        throw error();
}

inline bool in_time(bool done)
{
    require(done || errno == EAGAIN);
    return done;
}

} // namespace detail

template <class Row> class publisher
{
    static_assert(std::is_trivially_copyable_v<Row>, "a row is plain bytes");

  public:
    publisher(const std::string &table, const eddy_pub_options &options) : pub_(eddy_pub_open(table.c_str(), &options))
    {
        detail::require(pub_ != nullptr);
    }
    // nullptr if the ring stays full.
    Row *claim(timeout wait = forever)
    {
        void *row = eddy_claim(get(), wait.count());
        return detail::in_time(row != nullptr) ? static_cast<Row *>(row) : nullptr;
    }
    // False if the row had to be kept for the next call.
    bool commit()
    {
        return detail::in_time(eddy_commit(get()) == 0);
    }
    void abort()
    {
        eddy_abort(get());
    }
    // False if the ring stays full, and then the row was not taken.
    bool publish(const Row &row, timeout wait = forever)
    {
        Row *slot = claim(wait);
        if (!slot)
            return false;
        *slot = row;
        if (commit())
            return true;
        abort();
        return false;
    }
    // One batch. Returns how many rows were taken in time.
    std::size_t publish(const Row *rows, std::size_t count, timeout wait = forever)
    {
        int64_t taken = eddy_publish(get(), rows, count, wait.count());
        detail::in_time(taken == static_cast<int64_t>(count));
        return static_cast<std::size_t>(taken);
    }
    eddy_symbol intern(const std::string &text)
    {
        eddy_symbol symbol = eddy_intern(get(), text.c_str());
        detail::require(symbol != 0 || text.empty());
        return symbol;
    }
    bool sync(timeout wait = forever)
    {
        return detail::in_time(eddy_sync(get(), wait.count()) == 0);
    }
    void end()
    {
        detail::require(eddy_end(get()) == 0);
    }
    eddy_pub *get() const
    {
        return pub_.get();
    }

  private:
    std::unique_ptr<eddy_pub, detail::closer> pub_;
};

template <class Row> class subscriber
{
    static_assert(std::is_trivially_copyable_v<Row>, "a row is plain bytes");

  public:
    subscriber(const std::string &table, const eddy_sub_options &options) : sub_(eddy_sub_open(table.c_str(), &options))
    {
        detail::require(sub_ != nullptr);
    }
    // Valid until the next call. nullptr on timeout, and at the end of the stream, which ended() then tells.
    const Row *next(timeout wait = forever)
    {
        const void *row = eddy_next(get(), wait.count());
        ended_ = !row && errno == ENODATA;
        return !ended_ && detail::in_time(row != nullptr) ? static_cast<const Row *>(row) : nullptr;
    }
    bool ended() const
    {
        return ended_;
    }
    uint64_t offset() const
    {
        return eddy_offset(get());
    }
    bool ends_batch() const
    {
        return eddy_ends_batch(get());
    }
    uint64_t missed() const
    {
        return eddy_missed(get(), nullptr);
    }
    std::string_view text(eddy_symbol symbol) const
    {
        return eddy_symbol_text(get(), symbol);
    }
    eddy_symbol symbol(const std::string &text)
    {
        eddy_symbol symbol = eddy_symbol_id(get(), text.c_str());
        detail::require(symbol != 0 || text.empty());
        return symbol;
    }
    int fd()
    {
        int fd = eddy_sub_fd(get());
        detail::require(fd >= 0);
        return fd;
    }
    eddy_sub *get() const
    {
        return sub_.get();
    }

  private:
    std::unique_ptr<eddy_sub, detail::closer> sub_;
    bool ended_ = false;
};

} // namespace eddy

#endif
