/* The version, and a checksum of the headers through which the library, its plugins and the Python
 * extension talk. They work together only if their ids are equal. runtime/local.mk defines it. */
#ifndef SP_BASE_BUILD_ID_H
#define SP_BASE_BUILD_ID_H

extern const char sp_build_id[];

#endif
