// Runs many distinct binaries, one after another. Usage: many_binaries COUNT FOLDER
// Each is a copy of this program with another build ID, whose waiting function is named wait_NNNNNN.
// At every tenth of the run it prints the number of mappings and the resident KB of its parent, the recorder.
// Link it with a build ID of twenty bytes 0xab.
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

// A file stays for this many more runs, so that a recorder that is behind can still open it.
enum { FILES_KEPT = 1000, IMAGE_BYTES_MAX = 1 << 20 };

static char image[IMAGE_BYTES_MAX];

NAMED void wait_xxxxxx(void)
{
	sleep_us(1200);
}

static void print_recorder_size(void)
{
	char path[64];
	long mappings = 0, pages = 0;

	snprintf(path, sizeof(path), "/proc/%d/maps", getppid());
	FILE *file = fopen(path, "r");
	for (int next; file && (next = getc(file)) != EOF;)
		mappings += next == '\n';
	if (file)
		fclose(file);
	snprintf(path, sizeof(path), "/proc/%d/statm", getppid());
	file = fopen(path, "r");
	if (!file || fscanf(file, "%*d %ld", &pages) != 1)
		exit(1);
	fclose(file);
	printf("%ld %ld\n", mappings, pages * getpagesize() / 1024);
}

static void run_copy(char *path, size_t size)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0755), status;
	pid_t child;

	if (fd < 0 || write(fd, image, size) != (ssize_t)size || close(fd) != 0 ||
	    posix_spawn(&child, path, NULL, NULL, (char *[]){path, NULL}, environ) != 0 ||
	    waitpid(child, &status, 0) != child || status)
		exit(1);
}

int main(int argc, char **argv)
{
	if (argc < 3) {
		wait_xxxxxx();
		return 0;
	}
	// The patterns are made here, as a literal would be found in place of the real thing.
	char id_mark[16], name[16] = "wait_", path[PATH_MAX];
	memset(id_mark, argc + 0xa8, sizeof(id_mark));
	memset(name + 5, argc + 'u', 6);

	ssize_t size = read(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), image, sizeof(image));
	char *id = size > 0 ? memmem(image, size, id_mark, sizeof(id_mark)) : NULL;
	char *symbol = id ? memmem(image, size, name, strlen(name)) : NULL;
	int count = atoi(argv[1]);

	for (int number = 1; symbol && number <= count; number++) {
		memcpy(id + sizeof(id_mark), &number, sizeof(number));
		sprintf(symbol, "wait_%06d", number);
		snprintf(path, sizeof(path), "%s/program-%d", argv[2], number);
		run_copy(path, size);
		snprintf(path, sizeof(path), "%s/program-%d", argv[2], number - FILES_KEPT);
		unlink(path);
		if (number % (count / 10) == 0)
			print_recorder_size();
	}
	return !symbol;
}
