/* Linked against, never loaded. Before glibc 2.34 these functions are in libdl, and older loaders insist on
 * finding a symbol in the library that the link found it in. */
void dlopen(void);
void dlvsym(void);
void dlerror(void);

void dlopen(void)
{
}

void dlvsym(void)
{
}

void dlerror(void)
{
}
