/* The tiles of crumb_conv_dual.h that need more than one run of the kernel and its epilogue.
 *
 * - A tile may lack pixels, or its inputs may need centring first.
 * - If its norm is over the limit, it is cut into chunks that are not. The 3-bit kernel runs a list of chunks
 *   itself. Otherwise each chunk's accumulators are stored, and their lanes are added up in 32 bits.
 * - Sums that were stored, for that reason or because the layer has no epilogue, are requantized in C. */
#ifndef CRUMB_CHUNKS_H
#define CRUMB_CHUNKS_H

#include "crumb_conv_dual.h"

#define CRUMB_SHORTEST_CHUNK 6 /* quads; it is faster to run the lanes apart than in shorter chunks */
#define CRUMB_CARRY_LIMIT 4681 /* 32767 / 7: the norm whose 3-bit lanes still total 16 bits */

/* As crumb_run_tiles, but one tile at a time, and exact for any inputs. */
void crumb_run_each_tile(crumb_conv_run *run, uint32_t first, uint32_t pixels, uint32_t norm);

#endif
