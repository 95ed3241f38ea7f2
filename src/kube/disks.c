#include "kube/disks.h"

#include <string.h>

static const struct {
    const char *source, *handle, *provisioner, *driver;
} built_in[] = {
    { "awsElasticBlockStore", "volumeID", "kubernetes.io/aws-ebs", "ebs.csi.aws.com" },
    { "azureDisk", "diskURI", "kubernetes.io/azure-disk", "disk.csi.azure.com" },
    { "cinder", "volumeID", "kubernetes.io/cinder", "cinder.csi.openstack.org" },
    { "gcePersistentDisk", "pdName", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io" },
    { "portworxVolume", "volumeID", "kubernetes.io/portworx-volume", "pxd.portworx.com" },
};

const char *tess_disk_driver(yyjson_val *source, const char **handle)
{
    /* A pod's inline CSI volume has no handle, and is not attached. */
    *handle = tess_json_text(source, "csi", "volumeHandle");
    if (**handle)
        return tess_json_text(source, "csi", "driver");
    for (size_t i = 0; i < TESS_COUNT(built_in); i++) {
        *handle = tess_json_text(source, built_in[i].source, built_in[i].handle);
        if (**handle)
            return built_in[i].driver;
    }
    return NULL;
}

const char *tess_provisioner_driver(const char *provisioner)
{
    for (size_t i = 0; i < TESS_COUNT(built_in); i++)
        if (strcmp(provisioner, built_in[i].provisioner) == 0)
            return built_in[i].driver;
    return *provisioner && strcmp(provisioner, "kubernetes.io/no-provisioner") != 0 ? provisioner : NULL;
}
