// The part of our C interface that the benchmark's programs use, in terms of Caliper, so that the
// same programs measure both. CALIPER_CONFIG names the configuration.
#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <scope_profiler.h>

#include <cstdlib>
#include <vector>

namespace
{
cali::ConfigManager *manager;
std::vector<const char *> names;
} // namespace

int sp_init(const char * /*prefix*/, int /*rank*/)
{
    manager = new cali::ConfigManager(std::getenv("CALIPER_CONFIG"));
    manager->start();
    return manager->error() ? SP_ERR_INVALID_ARGUMENT : SP_OK;
}

int sp_region(const char *name)
{
    names.push_back(name);
    return static_cast<int>(names.size()) - 1;
}

int sp_begin(int region)
{
    cali_begin_region(names[region]);
    return SP_OK;
}

int sp_end(int region)
{
    cali_end_region(names[region]);
    return SP_OK;
}

int sp_finalize()
{
    manager->flush();
    return SP_OK;
}
