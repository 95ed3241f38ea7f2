/* identity.h: the secrets that say who we are. No error here repeats one. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Each part may be NULL. A zeroed value is anonymous. */
struct tess_identity {
    char *authorization; /* the whole header line */
    char *certificate_pem;
    char *key_pem;
};

/* These change the identity only on success. Space around a token is ignored. */
int tess_identity_set_token(struct tess_identity *identity, const char *token, struct tess_error *err);
int tess_identity_set_certificate(struct tess_identity *identity, const char *certificate_pem,
                                  const char *key_pem, struct tess_error *err);
void tess_identity_set_password(struct tess_identity *identity, const char *username, const char *password);

void tess_identity_copy(struct tess_identity *to, const struct tess_identity *from);
void tess_identity_free(struct tess_identity *identity);
#define tess_autoidentity tess_cleanup(tess_identity_free) struct tess_identity

/* A certificate, key or token file, as text that the caller frees. */
int tess_secret_file_read(const char *path, char **text, struct tess_error *err);

bool tess_pem_has_certificate(const char *pem);
bool tess_is_header_value(const char *text); /* it has no control characters */

/* The caller frees the result. Decoding gives NULL for what is not base64. */
char *tess_base64_encode(const char *text);
char *tess_base64_decode(const char *text);
