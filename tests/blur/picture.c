// SPDX-License-Identifier: BSD-3-Clause
/*
 * Usage: picture WAY
 * Draws a picture, compresses it, and is watched while libjpeg decodes it. It prints where the
 * inverse DCT lies, and which blocks of 8 by 8 hold an edge, against which a guess is scored.
 */
#include <dlfcn.h>
#include <elf.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

#include "cue.h"

#define WIDTH	192
#define HEIGHT	128

static JSAMPLE drawn[HEIGHT][WIDTH], decoded[HEIGHT][WIDTH];

/* A disc and a diamond */
static void draw(void)
{
	for (int y = 0; y < HEIGHT; y++)
		for (int x = 0; x < WIDTH; x++) {
			bool disc = (x - 52) * (x - 52) + (y - 63) * (y - 63) < 42 * 42;
			bool diamond = abs(x - 146) + abs(y - 63) < 38;

			drawn[y][x] = disc || diamond ? 32 : 224;
		}
}

static bool has_edge(int left, int top)
{
	for (int i = 0; i < DCTSIZE2; i++)
		if (drawn[top + i / DCTSIZE][left + i % DCTSIZE] != drawn[top][left])
			return true;
	return false;
}

static void compress(unsigned char **file, unsigned long *size)
{
	struct jpeg_error_mgr errors;
	struct jpeg_compress_struct jpeg = { .err = jpeg_std_error(&errors) };

	jpeg_create_compress(&jpeg);
	jpeg_mem_dest(&jpeg, file, size);
	jpeg.image_width = WIDTH;
	jpeg.image_height = HEIGHT;
	jpeg.input_components = 1;
	jpeg.in_color_space = JCS_GRAYSCALE;
	jpeg_set_defaults(&jpeg);
	jpeg_start_compress(&jpeg, TRUE);
	for (int y = 0; y < HEIGHT; y++)
		jpeg_write_scanlines(&jpeg, &(JSAMPROW){ drawn[y] }, 1);
	jpeg_finish_compress(&jpeg);
}

static void decompress(const unsigned char *file, unsigned long size, const char *way)
{
	struct jpeg_error_mgr errors;
	struct jpeg_decompress_struct jpeg = { .err = jpeg_std_error(&errors) };

	jpeg_create_decompress(&jpeg);
	jpeg_mem_src(&jpeg, file, size);
	jpeg_read_header(&jpeg, TRUE);
	jpeg_start_decompress(&jpeg);
	begin_watch(way);
	for (int y = 0; y < HEIGHT; y++)
		jpeg_read_scanlines(&jpeg, &(JSAMPROW){ decoded[y] }, 1);
	end_watch();
	jpeg_finish_decompress(&jpeg);
}

int main(int count, char **words)
{
	char *idct = dlsym(RTLD_DEFAULT, "jpeg_idct_islow");
	unsigned long size = 0, difference = 0;
	unsigned char *file = NULL;
	Elf64_Sym *symbol;
	Dl_info unused;

	if (count != 2)
		errx(2, "usage: picture WAY");
	if (!idct || !dladdr1(idct, &unused, (void **)&symbol, RTLD_DL_SYMENT))
		errx(1, "libjpeg does not export its inverse DCT");
	draw();
	compress(&file, &size);
	decompress(file, size, words[1]);
	for (int i = 0; i < WIDTH * HEIGHT; i++)
		difference += abs(drawn[i / WIDTH][i % WIDTH] - decoded[i / WIDTH][i % WIDTH]);
	if (difference > 4 * WIDTH * HEIGHT)
		errx(1, "what was decoded is not the picture");

	printf("idct %p\nidct_end %p\nwidth %d\nedges ", idct, idct + symbol->st_size, WIDTH / DCTSIZE);
	for (int y = 0; y < HEIGHT; y += DCTSIZE)
		for (int x = 0; x < WIDTH; x += DCTSIZE)
			putchar('0' + has_edge(x, y));
	putchar('\n');
}
