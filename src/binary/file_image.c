// File mappings, and the SIGBUS handler that turns a read past a file's new end into zeros.
#include "binary/file_image.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"

struct image_guard {
	_Atomic uintptr_t start; // 0 marks a free entry.
	_Atomic size_t size;
	atomic_bool cut;
};

// A signal handler can reach only what is global.
static struct image_guard guards[IMAGE_COUNT_MAX];
static struct sigaction earlier_action;
static _Atomic size_t page_bytes;

static void *map_zeros(void *address, size_t size)
{
	return mmap(address, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0), -1, 0);
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	uintptr_t page = (uintptr_t)info->si_addr & ~(page_bytes - 1);

	(void)context;
	for (size_t i = 0; i < IMAGE_COUNT_MAX && info->si_code > 0; i++) {
		uintptr_t start = guards[i].start;

		if (!start || page - start >= guards[i].size)
			continue;
		guards[i].cut = true;
		if (map_zeros((void *)page, start + guards[i].size - page) != MAP_FAILED)
			return;
	}
	sigaction(number, &earlier_action, NULL);
	raise(number);
}

// Called for every file, as a library or a test runner may have replaced the handler since.
static void install_handler(void)
{
	struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, earlier;

	page_bytes = (size_t)sysconf(_SC_PAGESIZE);
	if (sigaction(SIGBUS, &action, &earlier) == 0 && earlier.sa_sigaction != on_bus_error)
		earlier_action = earlier;
}

static struct image_guard *claim_guard(const void *bytes, size_t size)
{
	for (size_t i = 0; i < IMAGE_COUNT_MAX; i++) {
		uintptr_t none = 0;

		if (guards[i].start ||
		    !atomic_compare_exchange_strong(&guards[i].start, &none, (uintptr_t)bytes))
			continue;
		guards[i].cut = false;
		guards[i].size = size;
		return &guards[i];
	}
	return NULL;
}

static void release_guard(struct image *image)
{
	if (!image->guard)
		return;
	image->guard->size = 0;
	image->guard->start = 0;
	image->guard = NULL;
}

bool image_map(struct image *image, int fd, uint64_t offset, size_t size, struct error *err)
{
	void *bytes =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, (off_t)offset);

	if (bytes == MAP_FAILED)
		return fail_errno(err, "mapping the file");
	install_handler();
	*image = (struct image){.bytes = bytes, .size = size, .guard = claim_guard(bytes, size)};
	if (image->guard)
		return true;
	image_free(image);
	return fail(err, "more than %d binaries are in use", IMAGE_COUNT_MAX);
}

bool image_copy(struct image *image, const void *bytes, size_t size, struct error *err)
{
	void *copy = map_zeros(NULL, size);

	if (copy == MAP_FAILED)
		return fail_errno(err, "copying %zu bytes", size);
	*image = (struct image){.bytes = memcpy(copy, bytes, size), .size = size};
	return true;
}

struct image image_share(struct image *image)
{
	if (!image->owners) {
		image->owners = NEW(atomic_uint);
		*image->owners = 1;
	}
	++*image->owners;
	return *image;
}

void image_free(struct image *image)
{
	if (!image->owners || !--*image->owners) {
		release_guard(image);
		if (image->bytes)
			munmap(image->bytes, image->size);
		free(image->owners);
	}
	*image = (struct image){0};
}

bool image_was_cut(const struct image *image)
{
	return image->guard && image->guard->cut;
}

void image_detach(struct image *image)
{
	struct image copy;

	if (!image->guard || !image_copy(&copy, image->bytes, image->size, NULL))
		return;
	if (image_was_cut(image) || mremap(copy.bytes, copy.size, copy.size, MREMAP_MAYMOVE | MREMAP_FIXED,
					   image->bytes) == MAP_FAILED)
		image_free(&copy);
	else
		release_guard(image);
}

void image_rest(struct image *image)
{
	if (image->guard)
		madvise(image->bytes, image->size, MADV_DONTNEED);
}
