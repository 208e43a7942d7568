/* A library that stands in for an application's own hwloc 1.11. */
unsigned hwloc_get_api_version(void)
{
    return 0x10b00;
}
