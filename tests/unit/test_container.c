// Containers' names, from the cgroups and files that each engine makes.
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/number.h"
#include "os/container.h"
#include "support/unit.h"

#define ID_OF(digits) digits "0123456789abcdef0123456789abcdef0123456789abcdef0123"
#define UNNAMED ID_OF("aaaaaaaaaaaa")
#define OF_DOCKER ID_OF("bbbbbbbbbbbb")
#define OF_KUBERNETES ID_OF("cccccccccccc")

static void run_in(const char *folder, const char *script)
{
	AUTO_FREE char *command = format_string("cd %s && %s", folder, script);

	assert_int_equal(system(command), 0); // NOLINT(cert-env33-c)
}

static void each_engines_cgroup_gives_a_name_or_a_short_id(void **state)
{
	static const char *const cases[][2] = {
		{"/docker/" UNNAMED, "aaaaaaaaaaaa"},
		{"/system.slice/docker-" OF_DOCKER ".scope", "shop-web-1"},
		{"/docker/" OF_DOCKER "/docker/" UNNAMED, "shop-web-1"},
		{"/kubepods/burstable/pod1b2c/" OF_KUBERNETES, "cart-api"},
		{"/kubepods.slice/kubepods-pod1.slice/cri-containerd-" OF_KUBERNETES ".scope", "cart-api"},
		{"/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" UNNAMED,
		 "aaaaaaaaaaaa"},
		{"/machine.slice/libpod-" UNNAMED ".scope/container", "aaaaaaaaaaaa"},
		{"/lxc.payload.mail/system.slice/postfix.service", "mail"},
		{"/machine.slice/libpod-conmon-" UNNAMED ".scope", NULL},
		{"/system.slice/docker.service", NULL},
		{"/" UNNAMED "0", NULL},
		{"/", NULL},
	};
	char root[] = "/tmp/dwell-test-XXXXXX";
	struct container_names names = {.root = mkdtemp(root)};

	(void)state;
	run_in(root, "mkdir -p var/log/containers var/lib/docker/containers/" OF_DOCKER " && "
		     "ln -s gone var/log/containers/cart-5d9f_shop_cart-api-" OF_KUBERNETES ".log && "
		     "echo '{\"Mount\":{\"Name\":\"data\"},\"Name\":\"/shop-web-1\"}' "
		     ">var/lib/docker/containers/" OF_DOCKER "/config.v2.json");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE char *name = container_of_cgroup(&names, cases[i][0]);

		assert_string_equal(name ?: "none", cases[i][1] ?: "none");
	}
	container_names_free(&names);
	run_in(root, "rm -r var && rmdir $PWD");
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(each_engines_cgroup_gives_a_name_or_a_short_id)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
