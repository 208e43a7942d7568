// Merge sorts, side by side with OpenMP.
//
//     c++ -fopenmp sort.cpp -o sort $(pkg-config --cflags --libs scope-profiler)
//     scope-launch ./sort
#include <algorithm>
#include <iostream>
#include <random>
#include <scope_profiler.hpp>
#include <vector>

using Numbers = std::vector<unsigned>;

static void merge_sort(Numbers::iterator first, Numbers::iterator last)
{
    SP_PROFILE_FUNCTION();
    if (last - first <= 1024) {
        std::sort(first, last);
        return;
    }
    auto middle = first + (last - first) / 2;
    merge_sort(first, middle);
    merge_sort(middle, last);

    SP_PROFILE_SCOPE("merge");
    std::inplace_merge(first, middle, last);
}

int main()
{
    int sorted = 0;
#pragma omp parallel for reduction(+ : sorted)
    for (unsigned seed = 1; seed <= 8; seed++) {
        Numbers numbers(4096);
        {
            SP_PROFILE_SCOPE("fill");
            std::generate(numbers.begin(), numbers.end(), std::minstd_rand(seed));
        }
        merge_sort(numbers.begin(), numbers.end());
        sorted += std::is_sorted(numbers.begin(), numbers.end());
    }
    std::cout << sorted << " lists are sorted\n";
}
