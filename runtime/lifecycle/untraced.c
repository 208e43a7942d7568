#include "runtime/lifecycle/untraced.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/lifecycle/launched.h"
#include "runtime/tracing.h"

/* The first of Python's options that has it skip our sitecustomize, or 0. */
static char skipping_option(char *const *words)
{
    for (; *words && (*words)[0] == '-' && (*words)[1] && strcmp(*words, "--") != 0; words++) {
        const char *letter = (*words)[1] == '-' ? "" : strpbrk(*words, "EIScmWX");
        if (letter && *letter && strchr("EIS", *letter))
            return *letter;
        if (letter && (*letter == 'c' || *letter == 'm'))
            break;
        bool value_follows =
            (letter && *letter && !letter[1]) || strcmp(*words, "--check-hash-based-pycs") == 0;
        words += value_follows && words[1];
    }
    return 0;
}

void sp_untraced_report(char *const *arguments)
{
    const struct sp_participant *participant = sp_launched_participant();
    if (!participant || !sp_options_want_tracing(&participant->folder.options) || !arguments ||
        !arguments[0] || strncmp(basename(arguments[0]), "python", strlen("python")) != 0 ||
        !dlsym(RTLD_DEFAULT, "Py_Initialize"))
        return;
    const char *path = getenv("PYTHONPATH");
    char option = skipping_option(arguments + 1);
    struct sp_error text;
    if (option)
        sp_fail(&text, "python -%c is not traced, since it skips the module that starts tracing",
                option);
    else if (!path || !strstr(path, "/python-startup"))
        sp_fail(&text, "a Python process is not traced, since its PYTHONPATH was replaced");
    else
        return;
    sp_launcher_report(text.text);
}
