/* Makes a run of one rank, in the working directory, from a fuzzer's input.
 *
 * Journals are mostly zeros, so the input is a series of pieces: a byte for the file (the journal,
 * its events or the manifest), two for the piece's offset in units of 64, two for its length, and
 * its content. */
#ifndef SP_FUZZ_RUN_FOLDER_H
#define SP_FUZZ_RUN_FOLDER_H

#include "runtime/run/folder.h"

const struct sp_run_folder *unpack_run(const uint8_t *data, size_t size);

#endif
