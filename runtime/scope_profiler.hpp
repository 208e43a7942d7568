// scope-profiler's C++11 interface: regions that end with their scope, also by an exception.
//
//     void solve()
//     {
//         SP_PROFILE_FUNCTION();
//         for (...) {
//             SP_PROFILE_SCOPE("iteration");
//         }
//     }
//
// It adds to scope_profiler.h, whose rules hold here too. Nothing throws.
#ifndef SCOPE_PROFILER_HPP
#define SCOPE_PROFILER_HPP

#include <cstring>

#include "scope_profiler.h"

namespace sp
{

// Files that are compiled with and without profiling can be linked together.
#ifdef SP_DISABLE_PROFILING
inline namespace disabled
#else
inline namespace enabled
#endif
{

// Is inside a region for as long as it lives. It must end on the thread that made it.
class Scope
{
  public:
    // If the entry is not recorded, as before sp_init(), then neither is the end.
    explicit Scope(int region) noexcept : region_(region), is_open_(sp_begin(region) == SP_OK)
    {
    }

    // These look the name up, under a lock.
    explicit Scope(const char *name) noexcept : Scope(sp_region(name))
    {
    }
    template <class String, class = decltype(&String::c_str)>
    explicit Scope(const String &name) noexcept : Scope(name.c_str())
    {
    }

    Scope(Scope &&other) noexcept : region_(other.region_), is_open_(other.is_open_)
    {
        other.is_open_ = false;
    }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;

    ~Scope()
    {
        end();
    }

    // Leaves the region early.
    void end() noexcept
    {
        if (is_open_)
            sp_end(region_);
        is_open_ = false;
    }

  private:
    int region_;
    bool is_open_;
};

namespace detail
{

inline const char *text(const char *name) noexcept
{
    return name;
}

template <class String> auto text(const String &name) noexcept -> decltype(name.c_str())
{
    return name.c_str();
}

// One use of a macro. It remembers its first name, which is mostly its only one. Neither a name's
// type nor its address shows that it is constant, so the text is compared.
class Site
{
  public:
    Site(const char *name, const char *file, int line) noexcept
        : file_(file), line_(line), region_(sp_region_at(name, file, line)),
          name_(sp_region_name(region_))
    {
    }

    int region(const char *name) const noexcept
    {
        bool is_known = name && name_ && std::strcmp(name, name_) == 0;
        return is_known ? region_ : sp_region_at(name, file_, line_);
    }

  private:
    const char *file_;
    int line_;
    int region_;
    const char *name_;
};

} // namespace detail
} // namespace enabled
} // namespace sp

#define SP_DETAIL_PASTE(a, b) a##b
#define SP_DETAIL_JOIN(a, b) SP_DETAIL_PASTE(a, b)

// Makes the rest of the enclosing block a region. `name` is a C string or has c_str(). It is
// evaluated once, or not at all under SP_DISABLE_PROFILING.
#ifdef SP_DISABLE_PROFILING
#define SP_PROFILE_SCOPE(name) static_cast<void>(false ? ::sp::detail::text(name) : nullptr)
#else
#define SP_PROFILE_SCOPE(name)                                                                     \
    const ::sp::Scope SP_DETAIL_JOIN(sp_scope_, __COUNTER__)([](const char *sp_name_) noexcept {   \
        static const ::sp::detail::Site sp_site_(sp_name_, __FILE__, __LINE__);                    \
        return sp_site_.region(sp_name_);                                                          \
    }(::sp::detail::text(name)))
#endif

// SP_PROFILE_SCOPE() with the function's unqualified name.
#define SP_PROFILE_FUNCTION() SP_PROFILE_SCOPE(__func__)

#endif
