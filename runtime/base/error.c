#include "runtime/base/error.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int (*sp_find_error_stream)(void);

int sp_error_stream(void)
{
    return sp_find_error_stream ? sp_find_error_stream() : STDERR_FILENO;
}

int sp_fail(struct sp_error *error, const char *format, ...)
{
    int saved_errno = errno;
    char text[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(error->text, text, strlen(text) + 1);
    errno = saved_errno;
    return -1;
}

/* A closed pipe, or a log file at its size limit, must not kill the application. */
void sp_print(const char *text, size_t size)
{
    sigset_t fatal;
    sigset_t before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    if (write(sp_error_stream(), text, size) < 0 && (errno == EPIPE || errno == EFBIG))
        sigtimedwait(&fatal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void sp_warn(const char *format, ...)
{
    int saved_errno = errno;
    char line[4096] = "scope-profiler: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    length = strlen(line);
    /* Region names and paths must not steer the terminal. */
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)line[i] < ' ' || line[i] == 0x7f)
            line[i] = '?';
    line[length] = '\n';
    sp_print(line, length + 1);
    errno = saved_errno;
}
