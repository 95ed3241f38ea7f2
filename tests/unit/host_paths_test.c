#include "check.h"

#include <stdio.h>

#include "agent/host_paths.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/unix_socket.h"

static int serve(const char *root, const char *socket)
{
    tess_autofree char *path = tess_format("%s%s", root, socket);
    struct tess_error err;
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        CHECK(tess_folder_create(path, 0700, &err) == 0, "%s", err.text);
    }
    int fd = -1;
    CHECK(tess_unix_listen(path, &fd, &err) == 0, "%s", err.text);
    return fd;
}

static bool is_nri_candidate(const struct tess_agent_options *options, const char *socket)
{
    tess_autofree char *wanted = tess_format("%s%s", options->host_root, socket);
    tess_autofree char **paths = tess_nri_candidates(options);
    bool found = false;
    for (char **path = paths; *path; path++) {
        found |= strcmp(*path, wanted) == 0;
        free(*path);
    }
    return found;
}

TEST(each_distributions_sockets_are_found_under_the_hosts_root)
{
    static const struct {
        const char *name, *nri, *cri, *kubelet;
    } cases[] = {
        { "kubeadm", "/run/nri/nri.sock", "/run/containerd/containerd.sock", "/var/lib/kubelet" },
        { "CRI-O", "/run/nri/nri.sock", "/run/crio/crio.sock", "/var/lib/kubelet" },
        { "k3s", "/run/nri/nri.sock", "/run/k3s/containerd/containerd.sock", "/var/lib/kubelet" },
        { "MicroK8s", "/var/snap/microk8s/common/run/nri.sock",
          "/var/snap/microk8s/common/run/containerd.sock", "/var/snap/microk8s/common/var/lib/kubelet" },
    };
    for (size_t i = 0; i < TESS_COUNT(cases); i++) {
        char root[] = "/tmp/host-XXXXXX";
        CHECK(mkdtemp(root), "no folder");
        struct tess_agent_options options = { .host_root = root };
        tess_autofree char *kubelet_socket = tess_format("%s/pod-resources/kubelet.sock", cases[i].kubelet);
        TESS_UNUSED tess_autoclose int docker = i > 0 ? serve(root, cases[0].cri) : -1;
        TESS_UNUSED tess_autoclose int runtime = serve(root, cases[i].cri);
        TESS_UNUSED tess_autoclose int kubelet = serve(root, kubelet_socket);
        tess_autofree char *cri = tess_find_cri_socket(&options);
        tess_autofree char *folder = tess_find_kubelet_folder(&options, "pod-resources");
        tess_tree_remove(root);
        CHECK(tess_starts_with(cri, root) && strcmp(cri + strlen(root), cases[i].cri) == 0, "%s: %s",
              cases[i].name, cri);
        CHECK(tess_starts_with(folder, root) && tess_starts_with(kubelet_socket, folder + strlen(root)),
              "%s: %s", cases[i].name, folder);
        CHECK(is_nri_candidate(&options, cases[i].nri), "%s: no NRI socket", cases[i].name);
    }
}

TEST(an_option_is_taken_whether_or_not_anything_answers)
{
    struct tess_agent_options options = {
        .host_root = "", .nri_socket = "/none/nri", .cri_socket = "/none/cri", .kubelet_folder = "/none"
    };
    tess_autofree char *cri = tess_find_cri_socket(&options);
    tess_autofree char *folder = tess_find_kubelet_folder(&options, "device-plugins");
    assert_string_equal(cri, "/none/cri");
    assert_string_equal(folder, "/none/device-plugins");
    assert_true(is_nri_candidate(&options, "/none/nri") && !is_nri_candidate(&options, "/run/nri/nri.sock"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_distributions_sockets_are_found_under_the_hosts_root),
        cmocka_unit_test(an_option_is_taken_whether_or_not_anything_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
