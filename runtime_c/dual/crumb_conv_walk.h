/* The ways to widen a convolution's windows into quads. Each visits the pixels in order, and reads all of a
 * tile's inputs before any of its outputs is written. A window's inputs are [ky][kx][channel]. */
#ifndef CRUMB_CONV_WALK_H
#define CRUMB_CONV_WALK_H

#include "crumb_conv_dual.h"
#include "crumb_quads.h"

/* 1x1 windows at every pixel, of a multiple of four channels. The last tile reads as if it were whole. */
void crumb_walk_pixels(crumb_conv_run *run);

/* Any windows, of a multiple of four channels. Its scratch is three words for each tap, and one row of a
 * window. */
void crumb_walk_words(crumb_conv_run *run);

/* The same for the strip kernels, whose windows' inputs are [ky][channel] for each column. */
void crumb_walk_strips(crumb_conv_run *run);

/* Any windows, without padding or with it. Their scratch is a crumb_tap for each input of the quads. */
void crumb_walk_bytes(crumb_conv_run *run);
void crumb_walk_padded_bytes(crumb_conv_run *run);

#endif
