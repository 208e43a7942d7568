/* exec_by FUNCTION COMMAND FIRST SECOND
 * Becomes the command by that function. Those that take an environment get GIVEN=1 alone. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    const char *function = argv[1];
    char **words = argv + 2;
    char *given[] = {"GIVEN=1", NULL};
    if (strcmp(function, "execl") == 0)
        execl(words[0], words[0], words[1], words[2], NULL);
    if (strcmp(function, "execle") == 0)
        execle(words[0], words[0], words[1], words[2], NULL, given);
    if (strcmp(function, "execlp") == 0)
        execlp(words[0], words[0], words[1], words[2], NULL);
    if (strcmp(function, "execv") == 0)
        execv(words[0], words);
    if (strcmp(function, "execve") == 0)
        execve(words[0], words, given);
    if (strcmp(function, "execvp") == 0)
        execvp(words[0], words);
    if (strcmp(function, "execvpe") == 0)
        execvpe(words[0], words, given);
    perror(function);
    return 1;
}
