/* Drives the image encoder over many images, so that Python is not called once for each row. */
#include <stddef.h>

#include "crumb_image.h"

void encode_images(const crumb_image_format *format, size_t count, uint32_t height, const uint8_t *pixels,
                   int8_t *errors, uint8_t *packed, size_t row_bytes)
{
    for (size_t image = 0; image < count; image++)
        for (uint32_t row = 0; row < height; row++, pixels += format->row_values, packed += row_bytes)
            crumb_image_encode_row(format, row, pixels, errors, packed);
}
