/* What a test program does with the simulated GPUs, in place of the CUDA runtime.
 *
 * A device's clock moves only by the kernels that it is given, so times are exact. The driver's
 * own functions are for the profiler alone, and abort the process on whatever could harm a real
 * application. */
#ifndef SIMULATION_H
#define SIMULATION_H

#include <stdbool.h>

enum { SIM_DEVICES = 2 };
enum sim_capture_mode { SIM_GLOBAL, SIM_THREAD_LOCAL, SIM_RELAXED };

#define SIM_LEGACY ((void *)1)
#define SIM_PER_THREAD ((void *)2)

/* Initialises the driver, and makes the device's primary context current. */
void sim_set_device(int device);

/* Makes another context, which is current until the matching call. */
void sim_push_new_context(int device);
void sim_pop_context(bool destroys);

/* Destroys the current primary context, which stays current. */
void sim_reset(void);

void *sim_create_stream(bool blocks);
void sim_destroy_stream(void *stream);

/* NULL is the legacy stream. */
void sim_launch(void *stream, int milliseconds);

/* While a stream is held, nothing more in it finishes. */
void sim_hold(void *stream, bool holds);

void sim_begin_capture(void *stream, enum sim_capture_mode mode);
void sim_end_capture(void *stream);

/* As after an illegal address in a kernel. */
void sim_fail(void);

/* The signal arrives when this thread next queries an event. */
void sim_interrupt_query(int number);

int sim_event_count(void);

#endif
