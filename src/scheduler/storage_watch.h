/* storage_watch.h: keeps the cluster's storage up to date. It asks the API server for nothing until a waiting
 * pod has a claim, and while it is behind only such pods wait. */
#pragma once

#include "core/storage/storage.h"
#include "kube/watcher.h"

struct tess_storage_watch;

/* changed() is called after every change to the storage, which must outlive the watch. */
struct tess_storage_watch *tess_storage_watch_new(struct tess_client *client, struct tess_storage *storage,
                                                  void (*changed)(void *context), void *context);
void tess_storage_watch_free(struct tess_storage_watch *watch); /* accepts NULL, as do the others */

/* It has been behind for only a moment, which is not worth telling anyone. */
bool tess_storage_watch_is_catching_up(const struct tess_storage_watch *watch);

/* The same, for its first lists. */
bool tess_storage_watch_is_starting(const struct tess_storage_watch *watch);
