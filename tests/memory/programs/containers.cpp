// Allocates only through the helpers of C++.
#include <cstdlib>
#include <string>
#include <vector>

template <class T> struct PoolAllocator {
    using value_type = T;
    T *allocate(std::size_t count)
    {
        return static_cast<T *>(std::malloc(count * sizeof(T)));
    }
    void deallocate(T *block, std::size_t)
    {
        std::free(block);
    }
};

void *volatile kept;

void by_new()
{
    kept = new char[1 << 20];
}
void by_vector()
{
    kept = new std::vector<char>(2 << 20);
}
void by_string()
{
    kept = new std::string(3 << 20, 'x');
}
void by_allocator()
{
    kept = new std::vector<char, PoolAllocator<char>>(4 << 20);
}

int main()
{
    by_new();
    by_vector();
    by_string();
    by_allocator();
}
