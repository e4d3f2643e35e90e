/* The ways for the kernels of crumb_tile.h to turn a group's accumulators into outputs. */
#ifndef CRUMB_EPILOGUE_H
#define CRUMB_EPILOGUE_H

#include "crumb_tile.h"

#define CRUMB_FASTEST_SHIFT 12
CRUMB_ASSERT(shift_in_assembler, CRUMB_FASTEST_SHIFT == 12);

/* The fastest epilogues, for lanes of this many bits, CRUMB_FASTEST_SHIFT and bytes. They take the sums of
 * the inputs in 16 bits, with the rest of each word zero, and only they take chunks. */
crumb_tile_epilogue crumb_epilogue_2, crumb_epilogue_2_residual;
crumb_tile_epilogue crumb_epilogue_3, crumb_epilogue_3_residual;

/* For any shift, without lanes or with them, by the width of the outputs. Bytes may have a residual. */
crumb_tile_epilogue crumb_epilogue_wide_8, crumb_epilogue_wide_16;
crumb_tile_epilogue crumb_epilogue_split_8, crumb_epilogue_split_16;

#endif
