/* The ways for the kernels of crumb_tile.h to turn a group's accumulators into outputs. */
#ifndef CRUMB_FINISH_H
#define CRUMB_FINISH_H

#include "crumb_tile.h"

#define CRUMB_FASTEST_SHIFT 12

/* The fastest finishes, for lanes of this many bits, CRUMB_FASTEST_SHIFT and bytes. They take the sums of the
 * inputs in 16 bits, with the rest of each word zero, and only they take chunks. */
crumb_tile_finish crumb_finish_2, crumb_finish_2_residual, crumb_finish_3, crumb_finish_3_residual;

/* For any shift, without lanes or with them, by the width of the outputs. Bytes may have a residual. */
crumb_tile_finish crumb_finish_wide_8, crumb_finish_wide_16, crumb_finish_split_8, crumb_finish_split_16;

#endif
