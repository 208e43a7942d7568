// Each form of new and delete. It is a program, and a library for a process without C++.
#include <cstdint>
#include <new>
#include <vector>

namespace
{
constexpr std::size_t MiB = 1 << 20;

struct alignas(256) Aligned {
    char bytes[MiB];
};

void *volatile kept;
volatile std::size_t too_much = SIZE_MAX / 4;
int handler_calls;

template <typename T> T *keep(T *pointer)
{
    kept = pointer;
    return pointer;
}

bool failure_is_thrown()
{
    std::set_new_handler([] {
        handler_calls++;
        std::set_new_handler(nullptr);
    });
    try {
        keep(new char[too_much]);
    } catch (const std::bad_alloc &) {
        return handler_calls == 1 && !keep(new (std::nothrow) char[too_much]);
    }
    return false;
}
} // namespace

extern "C" int use_operators()
{
    if (!failure_is_thrown())
        return 1;
    keep(new char[2 * MiB]);                // @array
    keep(new (std::nothrow) char[3 * MiB]); // @nothrow
    Aligned *aligned = keep(new Aligned);   // @aligned
    delete keep(new Aligned);               // @deleted
    delete[] keep(new char[4 * MiB]);       // @deleted_array
    std::vector<char> vector(5 * MiB);      // @vector
    keep(vector.data());
    return reinterpret_cast<std::uintptr_t>(aligned) % alignof(Aligned) != 0;
}

int main()
{
    return use_operators();
}
