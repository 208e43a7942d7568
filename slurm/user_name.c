/* user-name: prints the name of a user id, for the writer. A look-up may load libraries or wait
 * for a directory server, so it has a process of its own, and a time limit. */
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    alarm(2);
    const struct passwd *user = argc == 2 ? getpwuid((uid_t)strtoul(argv[1], NULL, 10)) : NULL;
    return user && puts(user->pw_name) >= 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
