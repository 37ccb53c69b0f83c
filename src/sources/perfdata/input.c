// Maps a file, or buffers a pipe.
#include "sources/perfdata/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"

enum { READ_BYTES = 256 << 10 };

static bool map_file(struct input *input, int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
	    !image_map(&input->image, fd, 0, status.st_size, NULL))
		return false;
	input->window = input->mapping = cursor_over(input->image.bytes, input->image.size);
	input->pager = pager_new(input->mapping, input->sharers);
	return true;
}

void input_open(struct input *input, int fd, const void *start, size_t start_size, size_t sharers)
{
	*input = (struct input){.fd = fd, .sharers = sharers};
	if (lseek(fd, 0, SEEK_CUR) == (off_t)start_size && map_file(input, fd))
		return;
	vector_append(&input->buffer, start, start_size);
	input->window = cursor_over(input->buffer.items, start_size);
	// Fewer, larger reads. It fails harmlessly on anything but a pipe.
	fcntl(fd, F_SETPIPE_SZ, READ_BYTES);
}

void input_open_view(struct input *view, const struct input *input, size_t offset)
{
	*view = (struct input){.fd = -1, .window = input->window, .mapping = input->mapping};
	view->pager = pager_new(view->mapping, input->sharers);
	cursor_seek(&view->window, offset);
}

void input_free(struct input *input)
{
	pager_free(input->pager);
	image_free(&input->image);
	if (input->owns_fd)
		close(input->fd);
	vector_free(&input->buffer);
}

static void refill(struct input *input, size_t wanted)
{
	size_t held = cursor_left(&input->window);

	input->window_offset += input->window.position;
	memmove(input->buffer.items, input->buffer.items + input->window.position, held);
	while (held < wanted && !input->read_errno) {
		vector_reserve(&input->buffer, held + READ_BYTES);

		ssize_t count = read(input->fd, input->buffer.items + held, READ_BYTES);

		if (count == 0)
			break;
		if (count > 0)
			held += count;
		else if (errno != EINTR)
			input->read_errno = errno;
	}
	input->window = cursor_over(input->buffer.items, held);
}

const uint8_t *input_peek(struct input *input, uint64_t size)
{
	if (size > cursor_left(&input->window) && !input_is_mapped(input) && size <= INPUT_PEEK_MAX)
		refill(input, size);
	return size <= cursor_left(&input->window) ? input->window.bytes + input->window.position : NULL;
}

static bool copy_rest(struct input *input, int fd, struct error *err)
{
	while (input_peek(input, 1)) {
		size_t size = cursor_left(&input->window);

		if (!file_write_all(fd, cursor_take(&input->window, size), size, err))
			return false;
	}
	errno = input->read_errno;
	return !errno || fail_errno(err, "reading");
}

bool input_spool(struct input *input, struct error *err)
{
	if (input_is_mapped(input) || !input_peek(input, 1))
		return true;

	const char *chosen = secure_getenv("TMPDIR"), *folder = chosen && *chosen ? chosen : "/tmp";
	AUTO_FREE char *path = format_string("%s/dwell-XXXXXX", folder);
	AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0 || unlink(path) != 0) {
		error_set_errno(err, "creating it");
	} else if (copy_rest(input, fd, err) && (map_file(input, fd) || fail_errno(err, "mapping it"))) {
		input->fd = TAKE_FD(fd);
		input->owns_fd = true;
		input->window_offset = 0;
		return true;
	}
	error_prefix(err, "this input must be read out of order, from a temporary copy in %s", folder);
	error_advise(err, "set TMPDIR to a folder with room, or name the file with -i");
	return false;
}

bool input_still_holds(const struct input *input, const void *bytes, size_t size)
{
	size_t offset = (const uint8_t *)bytes - input->mapping.bytes;

	return size && size <= input->mapping.size - offset && !input_has_shrunk(input);
}
