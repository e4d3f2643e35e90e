/* The ways to feed a strip (see crumb_strip.h) with its next `count` windows. What they feed in place of the
 * strip's other pixels does not matter. */
#ifndef CRUMB_STRIP_WINDOWS_H
#define CRUMB_STRIP_WINDOWS_H

#include "crumb_strip.h"

/* Windows that are the input's pixels, of which there are at least eight. `depth` is whole words. */
void crumb_strip_feed_pixels(crumb_strip *strip, uint32_t count);

/* Any windows, from where they lie. `depth` is whole words. */
void crumb_strip_feed_windows(crumb_strip *strip, uint32_t count);

/* Any windows of any depth, through copies. `taps` gives the place of each input from the window's corner,
 * for whole quads. This reads, and ignores, the memory that lies where the padding would. */
void crumb_strip_feed_patches(crumb_strip *strip, uint32_t count);

#endif
