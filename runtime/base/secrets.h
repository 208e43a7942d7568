/* Takes passwords, tokens and keys out of a command line before it is stored. Thread-safe. */
#ifndef SP_BASE_SECRETS_H
#define SP_BASE_SECRETS_H

/* Returns a copy of one argument in which each value that looks like a secret is "***". `previous`
 * is the argument before it, or "". `*flag` carries what the arguments so far have told about a
 * short flag that takes a password; it starts as 0. The caller frees the copy, which is NULL if
 * memory is short. */
char *sp_without_secrets(const char *previous, const char *word, int *flag);

#endif
