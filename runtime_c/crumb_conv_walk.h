/* The ways to widen a convolution's windows into quads. Each visits the pixels in order, three at a time, and
 * reads all of a tile's inputs before any of its outputs is written. A window's inputs are [ky][kx][channel].
 */
#ifndef CRUMB_CONV_WALK_H
#define CRUMB_CONV_WALK_H

#include "crumb_conv_dual.h"

/* 1x1 windows at every pixel, of a multiple of four channels. */
void crumb_walk_pixels(crumb_conv_run *run);

/* Any windows, of a multiple of four channels. Its scratch is one row of a window. */
void crumb_walk_words(crumb_conv_run *run);

/* Any windows. Its scratch is a crumb_tap for each input of the quads. */
void crumb_walk_bytes(crumb_conv_run *run);

#endif
