// Loads libdebuginfod only when it is wanted: with curl and TLS behind it, it would slow every start.
#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>

#include "base/memory.h"
#include "base/number.h"
#include "base/text.h"

#define CLIENT_FUNCTION(servers, name) ((__typeof__(name) *)dlsym((servers)->library, #name))

// A server that never answers then holds up naming for a twentieth of a long run.
static const uint64_t RENEWAL_NS = 600 * NS_PER_S;
static const char OUT_OF_TIME[] =
	"debuginfod ran out of time, so some names may be missing; set DEBUGINFOD_MAXTIME to more seconds";

struct debuginfod {
	struct progress progress;
	void *library;
	debuginfod_client *client;
	uint64_t allowed_ns, left_ns, renewed_ns;
	struct error problem;
};

struct download {
	struct progress progress;
	const char *activity;
	uint64_t deadline_ns;
};

// The library's callback can reach its own data only through a function of the library.
static _Thread_local const struct download *current_download;

struct debuginfod *debuginfod_new(struct progress progress)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR), *limit = getenv(DEBUGINFOD_MAXTIME_ENV_VAR);

	if (!urls || !urls[strspn(urls, " ")])
		return NULL;
	struct debuginfod *servers = NEW(struct debuginfod);
	servers->progress = progress;
	if (!limit || !parse_duration(limit, NS_PER_S, &servers->allowed_ns) || !servers->allowed_ns)
		servers->allowed_ns = DEBUGINFOD_SECONDS_MAX * NS_PER_S;
	servers->left_ns = servers->allowed_ns;
	servers->renewed_ns = monotonic_ns();
	return servers;
}

void debuginfod_renew(struct debuginfod *servers)
{
	if (!servers)
		return;
	servers->problem = (struct error){0};
	if (monotonic_ns() - servers->renewed_ns < RENEWAL_NS)
		return;
	servers->left_ns = servers->allowed_ns;
	servers->renewed_ns = monotonic_ns();
}

void debuginfod_free(struct debuginfod *servers)
{
	if (servers && servers->client)
		CLIENT_FUNCTION(servers, debuginfod_end)(servers->client);
	free(servers);
}

static int on_progress(debuginfod_client *client, long done, long total)
{
	(void)client;
	progress_report(current_download->progress, current_download->activity, MAX(done, 0), MAX(total, 0));
	return monotonic_ns() >= current_download->deadline_ns;
}

static bool start_client(struct debuginfod *servers)
{
	if (servers->client)
		return true;
	if (IS_PORTABLE)
		return fail(&servers->problem,
			    "DEBUGINFOD_URLS is set, but the portable dwell cannot download "
			    "names; install debug packages, or the dwell package");
	servers->library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
	if (servers->library)
		servers->client = CLIENT_FUNCTION(servers, debuginfod_begin)();
	if (!servers->client)
		return fail(&servers->problem, "DEBUGINFOD_URLS is set, but " DEBUGINFOD_SONAME
					       " cannot be loaded; install libdebuginfod1");
	CLIENT_FUNCTION(servers, debuginfod_set_progressfn)(servers->client, on_progress);
	return true;
}

static bool fetch(struct debuginfod *servers, struct binary *into, bool is_debug_file)
{
	const struct build_id *id = binary_build_id(into);

	if (!servers || !id->size || !start_client(servers))
		return false;
	if (!servers->left_ns)
		return fail(&servers->problem, "%s", OUT_OF_TIME);
	AUTO_FREE char *name = text_safe(basename(binary_path(into)), NULL);
	AUTO_FREE char *activity = format_string("downloading names for %s", name);
	struct download download = {servers->progress, activity, monotonic_ns() + servers->left_ns};

	current_download = &download;
	AUTO_CLOSE int fd = (is_debug_file ? CLIENT_FUNCTION(servers, debuginfod_find_debuginfo)
					   : CLIENT_FUNCTION(servers, debuginfod_find_executable))(
		servers->client, id->bytes, id->size, NULL);
	current_download = NULL;

	servers->left_ns = saturating_sub(download.deadline_ns, monotonic_ns());
	if (!servers->left_ns)
		error_set(&servers->problem, "%s", OUT_OF_TIME);
	else if (fd < 0 && fd != -ENOENT)
		error_set(&servers->problem,
			  "debuginfod failed, so some names may be missing: %s; "
			  "check DEBUGINFOD_URLS",
			  strerror(-fd));
	return fd >= 0 && binary_load_file(into, fd, NULL);
}

struct binary *debuginfod_fetch_debug_file(struct debuginfod *servers, const struct build_id *id,
					   const char *name)
{
	AUTO(binary) struct binary *file = binary_new(name, id, (struct binary_home){.root_fd = AT_FDCWD});

	return fetch(servers, file, true) ? TAKE(file) : NULL;
}

bool debuginfod_restore(struct debuginfod *servers, struct binary *binary)
{
	return fetch(servers, binary, false);
}

const char *debuginfod_problem(const struct debuginfod *servers)
{
	return servers && *servers->problem.message ? servers->problem.message : NULL;
}
