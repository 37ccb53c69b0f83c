// Indexes a folder's ELF files by build ID, when one is first missing from its own path.
#include "binary/symfs.h"

#include <fcntl.h>
#include <fts.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/file.h"
#include "binary/elf_layout.h"
#include "binary/file_image.h"

struct indexed_file {
	struct build_id build_id;
	char *path;
};

struct symfs {
	const char *folder;
	pthread_mutex_t lock; // For making the index, which does not change afterwards.
	bool is_indexed;
	VECTOR(struct indexed_file) files;
};

struct symfs *symfs_new(const char *folder)
{
	if (!folder)
		return NULL;

	struct symfs *symfs = NEW(struct symfs);

	*symfs = (struct symfs){.folder = folder, .lock = PTHREAD_MUTEX_INITIALIZER};
	return symfs;
}

void symfs_free(struct symfs *symfs)
{
	if (!symfs)
		return;
	vector_for_each (file, &symfs->files)
		free(file->path);
	vector_free(&symfs->files);
	free(symfs);
}

const char *symfs_folder(const struct symfs *symfs)
{
	return symfs->folder;
}

// A zeroed one is empty.
struct elf_file {
	struct image image;
	struct layout layout;
};

static void elf_file_free(struct elf_file *file)
{
	layout_free(&file->layout);
	image_free(&file->image);
}
DEFINE_AUTO_VALUE(elf_file)

static bool elf_file_open(struct elf_file *file, const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, NULL);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && status.st_size &&
	       image_map(&file->image, fd, 0, status.st_size, NULL) &&
	       layout_read(&file->layout, file->image.bytes, file->image.size, NULL);
}

static bool has_section(const char *path, const char *section)
{
	AUTO(elf_file) struct elf_file file = {0};

	return elf_file_open(&file, path) && layout_section(&file.layout, section).bytes;
}

static void index_file(struct symfs *symfs, const char *path)
{
	AUTO(elf_file) struct elf_file file = {0};

	if (elf_file_open(&file, path) && file.layout.build_id.size)
		vector_push(&symfs->files, (struct indexed_file){file.layout.build_id, copy_string(path)});
}

// Links to folders and other file systems are not followed: in a copy of a root, they lead to /proc and back
// to this machine's own files.
static void index_folder(struct symfs *symfs)
{
	char *roots[] = {(char *)symfs->folder, NULL};
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL);

	if (!walk)
		return;
	for (const FTSENT *entry; (entry = fts_read(walk));)
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			index_file(symfs, entry->fts_path);
	fts_close(walk);
}

bool symfs_search(struct symfs *symfs, const struct build_id *build_id, const char *section,
		  bool (*use)(void *context, const char *path), void *context)
{
	pthread_mutex_lock(&symfs->lock);
	if (!TAKE_AS(symfs->is_indexed, true))
		index_folder(symfs);
	pthread_mutex_unlock(&symfs->lock);
	vector_for_each (file, &symfs->files)
		if (build_id_equal(&file->build_id, build_id) && has_section(file->path, section) &&
		    use(context, file->path))
			return true;
	return false;
}
