#include "runtime/base/secrets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/ascii.h"

#define HIDDEN "***"
#define BLANKS " \t\r\n"
#define QUOTES "'\""

/* A name consists of pieces: "db-password", "DB_PASSWORD" and "dbPassword" have two each. */
static const char telling_anywhere[] = "password passwd passphrase passcode secret credential "
                                       "apikey accesskey privatekey authkey licensekey sshpass";
static const char telling_pieces[] = "pass pw pwd key keys auth authorization bearer cookie creds "
                                     "cred jwt pat sig signature passw pswd psw psk";
/* "hftoken" and "rootpw" tell, but neither "tokens" nor "bypass". */
static const char telling_ends[] = "token pass pw pwd key";
static const char harmless_pieces[] =
    "bypass compass lowpass highpass bandpass multipass onepass twopass monkey hotkey sortkey";
/* The tokens of GitHub, GitLab, Hugging Face, OpenAI, Slack and AWS say what they are. */
static const char token_starts[] = "ghp_ gho_ ghs_ github_pat_ glpat- hf_ sk- xoxb- xoxp- AKIA";
/* With such a piece at its start or end, a name is about a secret, or about no secret at all. The
 * first kind does not outweigh a word that tells anywhere. */
static const char harmless_first[] = "no ask num max min sort public primary";
static const char harmless_last[] = "file path dir count size length limit budget type method "
                                    "mode name stdin";

/* Programs that take a password after a short flag, which tells nothing by itself. */
static const struct password_flag {
    const char *programs;
    char letter;       /* or a slash, for Oracle's "user/password@database" */
    bool may_be_apart; /* as in "-p x"; otherwise only "-px" is one */
} password_flags[] = {
    {"", 0, false},
    {"mysql mysqldump mysqladmin mysqlimport mariadb mariadb-dump 7z 7za rar unrar", 'p', false},
    {"sshpass mongo mongosh mongodump mongorestore login", 'p', true},
    {"zip unzip sqlcmd bcp ipmitool mosquitto_pub mosquitto_sub", 'P', true},
    {"redis-cli", 'a', true},
    {"ldapsearch ldapmodify", 'w', true},
    {"openssl", 'k', true},
    {"sqlplus sqlldr expdp impdp rman", '/', false},
};

struct span {
    const char *start, *end;
};

static size_t length_of(struct span span)
{
    return (size_t)(span.end - span.start);
}

/* Whether one of the words of `list` is the span, or with `may_be_inside`, occurs in it. */
static bool is_listed(const char *list, struct span span, bool may_be_inside)
{
    for (size_t length; (length = strcspn(list, " ")); list += length + strspn(list + length, " "))
        for (const char *at = span.start; at + length <= span.end; at++)
            if ((may_be_inside || length == length_of(span)) && sp_starts_alike(at, list, length))
                return true;
    return false;
}

/* The first run of letters from `at`. A capital after a small letter starts another. */
static struct span next_piece(const char *at, const char *end)
{
    while (at < end && !sp_is_letter(*at))
        at++;
    struct span piece = {at, at};
    for (bool was_small = false; piece.end < end && sp_is_letter(*piece.end); piece.end++) {
        bool is_small = *piece.end == sp_to_lower(*piece.end);
        if (was_small && !is_small)
            break;
        was_small = is_small;
    }
    return piece;
}

static bool has_telling_end(struct span piece)
{
    for (const char *start = piece.start + 2; start < piece.end; start++)
        if (is_listed(telling_ends, (struct span){start, piece.end}, false))
            return !is_listed(harmless_pieces, piece, false);
    return false;
}

static bool is_secret_name(struct span name)
{
    bool tells_anywhere = is_listed(telling_anywhere, name, true);
    bool tells = false;
    struct span first = next_piece(name.start, name.end);
    struct span last = first;
    for (struct span piece = first; length_of(piece); piece = next_piece(piece.end, name.end)) {
        bool is_telling = is_listed(telling_pieces, piece, false) ||
                          is_listed("token", piece, false) || has_telling_end(piece);
        tells_anywhere |= is_telling && is_listed("api", last, false);
        tells |= is_telling;
        last = piece;
    }
    return (tells_anywhere || (tells && !is_listed(harmless_first, first, false))) &&
           !is_listed(harmless_last, last, false);
}

/* A token is long and has capitals, and unlike a file's name it has no dot. */
static bool is_token(struct span name)
{
    enum { LEAST_RANDOM = 16 };
    for (const char *list = token_starts; *list; list += strspn(list, " ")) {
        size_t length = strcspn(list, " ");
        if (length_of(name) >= length + LEAST_RANDOM && strncmp(name.start, list, length) == 0)
            return !memchr(name.start, '.', length_of(name)) &&
                   strcspn(name.start + length, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") <
                       length_of(name) - length;
        list += length;
    }
    return false;
}

static struct span name_at(const char *at)
{
    struct span name = {at, at};
    while (sp_is_alphanumeric(*name.end) || (*name.end && strchr("_-.", *name.end)))
        name.end++;
    return name;
}

/* Where the value of a flag or variable starts, or NULL. These forms have one: name=x, name = x,
 * name: x, "name": x, --name x, "--name", x. */
static const char *value_of(struct span name)
{
    const char *after = name.end + strspn(name.end, QUOTES "\\]");
    const char *sign = after + strspn(after, " ");
    if (*sign == '=' && sign == after)
        return sign + 1;
    if (*sign == '=' || (*sign == ':' && !memchr(name.start, '.', length_of(name))))
        return sign + 1 + strspn(sign + 1, " ");
    const char *next = after + strspn(after, BLANKS ",\\");
    return *name.start == '-' && next > after && strncmp(next, "--", 2) != 0 ? next : NULL;
}

/* The end of the shell's word that `value` lies in. Quotes before it may still be open. */
static const char *end_of_shell_word(const char *script, const char *value)
{
    char quote = 0;
    int depth = 0;
    const char *at = script;
    for (; *at; at++) {
        if (*at == '\\' && quote != '\'' && at[1])
            at++;
        else if (quote)
            quote = (char)(*at == quote ? 0 : quote);
        else if (strchr(QUOTES "`", *at))
            quote = *at;
        else if (at >= value && *at == '(')
            depth++;
        else if (depth > 0)
            depth -= *at == ')';
        else if (at >= value && strchr(BLANKS ";&|", *at))
            break;
    }
    return at;
}

/* The password of "://user:password@host". It may hold a slash or an at sign. */
static struct span url_password(const char *at)
{
    struct span none = {at, at};
    /* On the web a user without a password is a token. */
    if (strncmp(at, "https://", 8) == 0 && at[8 + strcspn(at + 8, "@:/" BLANKS)] == '@')
        return (struct span){at + 8, strchr(at, '@')};
    if (strncmp(at, "://", 3) != 0)
        return none;
    const char *colon = at + 3 + strcspn(at + 3, ":/" BLANKS);
    if (*colon != ':')
        return none;
    size_t digits = strspn(colon + 1, "0123456789");
    const char *host = memrchr(colon, '@', strcspn(colon, BLANKS));
    bool is_port = digits > 0 && colon[1 + digits] == '/';
    return host && !is_port ? (struct span){colon + 1, host} : none;
}

/* Where the secret starts in the value of a flag or variable, or NULL if it has none. */
static const char *secret_in(struct span name, const char *value, int *flag)
{
    const struct password_flag *known = &password_flags[*flag];
    if (known->may_be_apart && length_of(name) == 2 && name.start[1] == known->letter) {
        *flag = 0; /* as in "sshpass -p x ssh -p 22" */
        return value;
    }
    if (is_secret_name(name))
        return value;
    if (!is_listed("-u --user --proxy-user", name, false))
        return NULL;
    const char *colon = value + strcspn(value, ":/" BLANKS);
    return *colon == ':' ? colon + 1 : NULL;
}

/* Takes note of a program's name. Returns the password in a word such as "-px", or NULL. */
static const char *attached_password(struct span name, int *flag)
{
    for (int i = 1; i < (int)(sizeof password_flags / sizeof *password_flags); i++)
        if (*name.end != '/' && is_listed(password_flags[i].programs, name, false))
            *flag = i;
    if (password_flags[*flag].letter == '/' && length_of(name) && *name.end == '/') {
        *flag = 0;
        return name.end + 1;
    }
    if (!*flag || name.start[0] != '-' || name.start[1] != password_flags[*flag].letter ||
        !strcspn(name.start + 2, BLANKS))
        return NULL;
    *flag = 0;
    return name.start + 2;
}

/* The first secret from `at` on, or an empty span at the word's end. Where the word is no script,
 * nothing tells where a value ends, so it is all the rest. */
static struct span next_secret(const char *word, const char *at, bool is_script, int *flag)
{
    while (*at) {
        struct span secret = url_password(at);
        struct span name = name_at(at);
        const char *value = length_of(name) ? value_of(name) : NULL;
        const char *attached = attached_password(name, flag);
        if ((value = attached ? attached : value ? secret_in(name, value, flag) : NULL))
            secret =
                (struct span){value, is_script ? end_of_shell_word(word, value) : strchr(value, 0)};
        if (!length_of(secret) && is_token(name))
            secret = name;
        if (length_of(secret))
            return secret;
        at = length_of(name) ? name.end : at + 1;
    }
    return (struct span){at, at};
}

char *sp_without_secrets(const char *previous, const char *word, int *flag)
{
    char *copy = NULL;
    size_t size;
    FILE *stream = open_memstream(&copy, &size);
    if (!stream)
        return NULL;
    struct span before = name_at(previous);
    bool is_value = *previous == '-' && !*before.end && strncmp(word, "--", 2) != 0;
    bool is_script = is_value && previous[1] != '-' && before.end[-1] == 'c'; /* as in bash -lc */
    const char *value = is_value ? secret_in(before, word, flag) : NULL;
    /* As in "--set db.password x". */
    if (*previous != '-' && !*before.end && *word != '-' && length_of(before) >= 8 &&
        sp_starts_alike(before.end - 8, "password", 8))
        value = word;
    for (const char *at = word; *at;) {
        struct span secret =
            value ? (struct span){value, strchr(value, 0)} : next_secret(word, at, is_script, flag);
        fprintf(stream, "%.*s%s", (int)(secret.start - at), at, length_of(secret) ? HIDDEN : "");
        at = secret.end;
    }
    if (fclose(stream) == 0)
        return copy;
    free(copy);
    return NULL;
}
