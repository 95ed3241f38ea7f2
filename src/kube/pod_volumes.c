#include "kube/pod_volumes.h"

#include "base/alloc.h"
#include "kube/disks.h"
#include "kube/selectors.h"

enum {
    MOST_CLAIMS = 256 /* matching them with volumes takes the square of their number */
};

static void read_volumes(yyjson_val *pod, bool with_disks, struct tess_claim_refs *refs)
{
    struct tess_json_scratch scratch;
    yyjson_arr_iter volumes = yyjson_arr_iter_with(tess_json_at(pod, "spec", "volumes"));
    for (yyjson_val *volume; (volume = yyjson_arr_iter_next(&volumes));) {
        yyjson_val *claim = tess_json_at(volume, "persistentVolumeClaim");
        const char *driver = NULL, *handle = NULL;
        if (yyjson_is_obj(claim)) {
            tess_claim_refs_add(refs, tess_label_text(tess_json_at(claim, "claimName"), &scratch), NULL,
                                NULL);
        } else if (yyjson_is_obj(tess_json_at(volume, "ephemeral"))) {
            tess_autofree char *name =
                tess_format("%s-%s", tess_json_text(pod, "metadata", "name"), tess_json_text(volume, "name"));
            tess_claim_refs_add(refs, name, NULL, tess_json_text(pod, "metadata", "uid"));
        } else if (with_disks && (driver = tess_disk_driver(volume, &handle))) {
            tess_claim_refs_add(refs, handle, driver, NULL);
        }
    }
    tess_claim_refs_drop_repeats(refs);
}

void tess_bound_pod_volumes_read(yyjson_val *pod, struct tess_claim_refs *refs)
{
    read_volumes(pod, true, refs);
}

void tess_request_volumes_read(yyjson_val *pod, struct tess_request *request)
{
    read_volumes(pod, false, &request->claims);
    if (request->claims.count <= MOST_CLAIMS)
        return;
    tess_autofree char *reason = tess_format("the pod has %u volume claims, and Tessera can check at most %d",
                                             request->claims.count, MOST_CLAIMS);
    tess_request_hold(request, TESS_HOLD_UNCHECKED, reason);
    tess_claim_refs_free(&request->claims);
}
