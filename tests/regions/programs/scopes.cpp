// The C++ interface, where scopes end in unusual ways or names change.
#include <cstdio>
#include <scope_profiler.hpp>
#include <stdexcept>
#include <string>
#include <utility>

static int evaluations;

static const char *counted_name()
{
    evaluations++;
    return "counted";
}

static void fail()
{
    SP_PROFILE_FUNCTION();
    SP_PROFILE_SCOPE("failing");
    throw std::runtime_error("no");
}

struct Stage {
    char name[8];
    void run() const
    {
        SP_PROFILE_SCOPE(name);
    }
};

template <class T> static void generic()
{
    SP_PROFILE_FUNCTION();
}

static sp::Scope open_scope()
{
    sp::Scope scope(std::string("moved"));
    sp::Scope other(std::move(scope));
    return other;
}

static void change_names()
{
    Stage stage = {"stage 0"};
    for (int i = 0; i < 5; i++) {
        stage.name[6] = static_cast<char>('0' + i % 2);
        stage.run();
        SP_PROFILE_SCOPE("text " + std::to_string(i % 2));
    }
    const char *none = nullptr;
    SP_PROFILE_SCOPE(none);
    SP_PROFILE_SCOPE(counted_name());
}

int main()
{
    {
        SP_PROFILE_SCOPE("before init");
        sp_init("own", 0);
    }
    for (int i = 0; i < 3; i++) {
        try {
            fail();
        } catch (const std::exception &) {
            sp::Scope scope("caught");
        }
    }
    change_names();
    generic<int>();
    generic<char>();
    sp::Scope moved = open_scope();
    {
        sp::Scope inner(sp_region("inner"));
    }
    moved.end();
    moved.end();
    SP_PROFILE_SCOPE("past finalize");
    std::printf("%d\n", evaluations);
    return sp_finalize();
}
