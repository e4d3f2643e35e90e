/* The ways to append the next `count` windows to a strip (see crumb_strip.h). What they give in place of the
 * strip's other pixels does not matter. */
#ifndef CRUMB_STRIP_IM2COL_H
#define CRUMB_STRIP_IM2COL_H

#include "crumb_strip.h"

/* Windows that are the input's pixels, of which there are at least eight. `depth` is whole words. */
void crumb_strip_im2col_pixels(crumb_strip *strip, uint32_t count);

/* Any windows, from where they lie. `depth` is whole words. */
void crumb_strip_im2col_windows(crumb_strip *strip, uint32_t count);

/* Any windows of any depth, through copies. `taps` gives the place of each input from the window's corner,
 * for whole quads. This reads, and ignores, the memory that lies where the padding would. */
void crumb_strip_im2col_patches(crumb_strip *strip, uint32_t count);

#endif
