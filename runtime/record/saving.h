/* Brings a recording's files up to date, wherever its journal lives, and ends their use.
 * Thread-safe, not collective. */
#ifndef SP_RECORD_SAVING_H
#define SP_RECORD_SAVING_H

#include "runtime/record/recording.h"

/* Call now and then: saves a journal that could not be mapped, at most once a second. */
void sp_recording_tend(struct sp_recording *recording);

/* Makes the journal's files current and sends them to the file server, unless it is sealed. */
int sp_recording_flush(struct sp_recording *recording);

/* The functions below never wait long for a lock, and use no heap: they are fit for _exit(). */

/* Makes the journal's files whole and current, in its folder or else in `other_folder`.
 * With `for_other_nodes` they are also sent to the file server. */
int sp_recording_save(struct sp_recording *recording, const char *other_folder,
                      bool for_other_nodes);

/* Seals the recording and, if its journal is small, moves that into the rank's pack. Its events
 * still count for the budget. */
int sp_recording_pack(struct sp_recording *recording);

/* Seals the recording, and drops all that it has recorded. */
void sp_recording_discard(struct sp_recording *recording);

/* Seals the recording: from here on its files are left alone. */
void sp_recording_seal(struct sp_recording *recording);

/* Seals the recording and lets go of its files, before its folder is removed. NFS and FUSE keep a
 * file that is still mapped, and so its folder. Nothing that is stored later need reach the file.
 */
void sp_recording_vacate(struct sp_recording *recording);

#endif
