// Opens a runtime's files, checking their owners as anyone can write to /tmp, and reads what is new in them.
#include "symbols/jit_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "binary/search_paths.h"
#include "os/procfs.h"
#include "symbols/jitdump.h"
#include "symbols/perf_map.h"

enum {
	CHUNK_BYTES = 1 << 20, // Also the longest line.
	TAIL_BYTES = 64,       // About one line of a map: enough to tell a rewritten file from a grown one.
	// Runtimes buffer their jitdump, so code that ran may not be in it yet. Until it is, samples at one
	// address are taken to be of the same code only within a period of 2^28 ns, about a quarter of a
	// second.
	PERIOD_SHIFT = 28,
	GENERATIONS_A_PERIOD = JIT_PIECES_MAX / 2 + 1,
};

struct jit_file {
	char *path;
	int fd; // -1 until it appears.
	struct jit_code code;
	uint64_t offset;
	uint8_t tail[TAIL_BYTES]; // What came before `offset`, to notice when the file is written anew.
	bool exists, abandoned;
};

struct jit_files {
	const struct jit_process *process;
	bool live, finished;
	bool knows_owner;
	uid_t owner;
	uint64_t started_unix_ns; // 0 where unknown.
	uint64_t read_ns;         // The files were last read then.
	int tmp_fd;               // Held, as a container's /tmp is unmounted when its last process exits.
	struct jit_file map, dump;
	struct jitdump dump_state;
	struct error problem;
};

static void identify_process(struct jit_files *files)
{
	int32_t pid = files->process->pid;
	struct procfs_status status;
	struct procfs_stat stat;

	files->dump_state.clock = jitdump_clock_start(pid);
	if (!procfs_read_status(pid, pid, &status) || !procfs_read_stat(pid, pid, &stat))
		return;
	files->knows_owner = true;
	files->owner = status.effective_uid;
	files->started_unix_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) +
				 scale(stat.start_ticks, NS_PER_S, sysconf(_SC_CLK_TCK));
}

struct jit_files *jit_files_new(const struct jit_process *process, bool live)
{
	struct jit_files *files = NEW(struct jit_files);

	*files = (struct jit_files){
		.process = process, .live = live, .tmp_fd = -1, .map.fd = -1, .dump.fd = -1};
	files->map.path = format_string("/tmp/perf-%d.map", process->own_pid);
	if (process->home.root_fd != AT_FDCWD)
		files->tmp_fd =
			openat(process->home.root_fd, "tmp", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (live)
		identify_process(files);
	return files;
}

static void release(int *fd)
{
	descriptor_cleanup(fd);
	*fd = -1;
}

static void close_files(struct jit_files *files)
{
	release(&files->tmp_fd);
	release(&files->map.fd);
	release(&files->dump.fd);
}

static void jit_file_free(struct jit_file *file)
{
	jit_code_free(&file->code);
	free(file->path);
}

void jit_files_free(struct jit_files *files)
{
	if (!files)
		return;
	close_files(files);
	jit_file_free(&files->map);
	jit_file_free(&files->dump);
	free(files);
}

static bool is_named(int fd, const char *name)
{
	AUTO_FREE char *link = format_string("/proc/self/fd/%d", fd);
	char path[PATH_MAX] = "";

	return readlink(link, path, sizeof(path) - 1) > 0 && strcmp(basename(path), name) == 0;
}

// Links are refused: through one, a target could have root read any file and put its lines in a profile.
static bool is_trusted(struct jit_files *files, const char *path, int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0 || status.st_nlink > 1 || !is_named(fd, basename(path)))
		return fail(&files->problem, "%s was ignored, as it is a link", path);
	if (files->knows_owner && status.st_uid != files->owner && status.st_uid != geteuid() &&
	    status.st_uid)
		return fail(&files->problem, "%s was ignored, as it belongs to another user than its process",
			    path);
	// An earlier process with this PID may have left it behind. The second allows for coarse file times.
	return (uint64_t)(status.st_mtim.tv_sec + 1) * NS_PER_S + status.st_mtim.tv_nsec >=
	       files->started_unix_ns;
}

static bool open_trusted(struct jit_files *files, struct jit_file *file)
{
	struct stat status;
	struct error err = {0};

	if (file->fd >= 0 && fstat(file->fd, &status) == 0 && status.st_nlink)
		return true;
	AUTO_CLOSE int fd = file == &files->map && files->tmp_fd >= 0
				    ? file_open_regular(files->tmp_fd, basename(file->path), &err)
				    : locate_at_home(files->process->home, file->path, &err);
	if (fd < 0 && err.code != ENOENT)
		files->problem = err;
	if (fd >= 0 && is_trusted(files, file->path, fd)) {
		release(&file->fd);
		file->fd = TAKE_FD(fd);
	}
	return file->fd >= 0;
}

static void read_tail(int fd, uint64_t offset, uint8_t tail[TAIL_BYTES])
{
	size_t size = MIN(offset, TAIL_BYTES);

	memset(tail, 0, TAIL_BYTES);
	if (pread(fd, tail, size, offset - size) < 0)
		tail[0] = 0;
}

static bool parse(struct jit_files *files, struct jit_file *file, struct cursor *in)
{
	if (file == &files->dump) {
		if (!file->offset)
			files->dump_state = (struct jitdump){.clock = files->dump_state.clock};
		return jitdump_parse(&files->dump_state, &file->code, in, &files->problem) ||
		       fail_while(&files->problem, "reading %s", file->path);
	}
	// A line has no time. All that is known is that it was not there at the last reading.
	bool is_complete = files->finished && in->size < CHUNK_BYTES;
	if (perf_map_parse(&file->code, in, files->read_ns + 1, is_complete))
		error_set(&files->problem,
			  "%s has lines that are not `START SIZE NAME` with hexadecimal numbers", file->path);
	return in->position || in->size < CHUNK_BYTES ||
	       fail(&files->problem, "%s has a line of over %s", file->path, format_bytes(CHUNK_BYTES).text);
}

static void read_growth(struct jit_files *files, struct jit_file *file)
{
	uint8_t tail[TAIL_BYTES];

	if (!file->path || file->abandoned || !open_trusted(files, file))
		return;
	file->exists = true;
	read_tail(file->fd, file->offset, tail);
	if (memcmp(tail, file->tail, TAIL_BYTES) != 0)
		file->offset = 0;

	AUTO_FREE uint8_t *chunk = reallocate(NULL, CHUNK_BYTES, 1);
	for (ssize_t size = CHUNK_BYTES; size == CHUNK_BYTES && !file->abandoned;) {
		size = pread(file->fd, chunk, CHUNK_BYTES, file->offset);
		struct cursor in = cursor_over(chunk, MAX(size, 0));

		file->abandoned = !parse(files, file, &in);
		file->offset += in.position;
		if (file->code.overflowed || file->offset > JIT_FILE_BYTES_MAX)
			file->abandoned = !fail(&files->problem,
						"%s is too large, so only its start was read", file->path);
	}
	read_tail(file->fd, file->offset, file->tail);
}

static void read_files(struct jit_files *files)
{
	uint64_t now_ns = files->live ? monotonic_ns() : 0;

	if (!files->dump.path && files->process->dump_path)
		files->dump.path = copy_string(files->process->dump_path);
	read_growth(files, &files->dump);
	read_growth(files, &files->map);
	files->read_ns = now_ns;
}

void jit_files_catch_up(struct jit_files *files)
{
	if (!files->finished)
		read_files(files);
}

void jit_files_finish(struct jit_files *files)
{
	if (files->finished && (files->dump.path || !files->process->dump_path))
		return;
	files->finished = true;
	read_files(files);
	close_files(files);
}

static uint32_t piece_number(const struct jit_code *code, uint64_t address, uint64_t time_ns)
{
	const struct jit_piece *piece = jit_code_find(code, address, time_ns);

	return piece ? piece - code->pieces.items + 1 : 0;
}

struct jit_sighting jit_files_sight(struct jit_files *files, uint64_t address, uint64_t time_ns)
{
	if (!files->live)
		jit_files_finish(files);
	else if (time_ns > files->read_ns)
		jit_files_catch_up(files);
	uint32_t in_dump = piece_number(&files->dump.code, address, time_ns);
	uint32_t in_map = in_dump ? 0 : piece_number(&files->map.code, address, time_ns);
	struct jit_sighting sighting = {in_dump ? in_dump * 2 : in_map * 2 + 1, in_dump || in_map};

	if (files->live && files->dump.exists && !in_map && files->dump_state.newest_ns < time_ns) {
		sighting.generation += (uint32_t)(time_ns >> PERIOD_SHIFT) * GENERATIONS_A_PERIOD;
		sighting.is_settled = false;
	}
	return sighting;
}

// A runtime logs code as it installs it. Code that ran a whole second before its record was therefore logged
// by another clock, and if the address was reused, nothing tells which code it held.
static bool is_ambiguous(const struct jit_code *code, const struct jit_piece *piece, uint64_t address,
			 uint64_t time_ns)
{
	return saturating_sub(piece->since_ns, time_ns) > NS_PER_S &&
	       jit_code_find(code, address, UINT64_MAX)->name != piece->name;
}

const char *jit_files_find(struct jit_files *files, uint64_t address, uint64_t time_ns)
{
	const struct jit_piece *piece = jit_code_find(&files->dump.code, address, time_ns);

	if (piece && is_ambiguous(&files->dump.code, piece, address, time_ns)) {
		error_set(&files->problem,
			  "%s is timed by another clock than the recording, so code at reused addresses has "
			  "no name",
			  files->dump.path);
		return NULL;
	}
	if (!piece)
		piece = jit_code_find(&files->map.code, address, time_ns);
	return piece ? piece->name : NULL;
}

bool jit_files_exist(const struct jit_files *files)
{
	return files->map.exists || files->dump.exists;
}

const char *jit_files_problem(const struct jit_files *files)
{
	return *files->problem.message ? files->problem.message : NULL;
}
