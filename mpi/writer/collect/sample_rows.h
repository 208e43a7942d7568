/* The rows of /samples. */
#ifndef SP_WRITER_SAMPLE_ROWS_H
#define SP_WRITER_SAMPLE_ROWS_H

#include "mpi/writer/collect/numbered_rank.h"

/* Once the sites have the team's numbers: adds up those that are one row. */
void sp_sum_samples(struct sp_numbered_rank *numbered);

sp_producer sp_produce_samples;

#endif
