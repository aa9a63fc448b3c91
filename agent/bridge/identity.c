#include "agent/bridge/identity.h"

#include "base/file.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { SHORTEST_TOKEN = 16, UID_FIELD = 3 };

/* Takes the same time wherever they differ. */
static bool is_same_token(const char *token, const char given[static EDDY_MAX_SECRET + 1])
{
    char padded[EDDY_MAX_SECRET + 1] = {0};
    snprintf(padded, sizeof padded, "%s", token);
    volatile unsigned difference = 0;
    for (size_t i = 0; i < sizeof padded; i++)
        difference |= padded[i] ^ given[i];
    return difference == 0;
}

static int search(const char *path, char *text, struct eddy_hello *hello, struct eddy_error *err)
{
    const char *found = NULL;
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (unsigned number = 1; text; number++) {
        char *rest, *user = strtok_r(strsep(&text, "\n"), " \t\r", &rest);
        if (!user || user[0] == '#')
            continue;
        const char *token = strtok_r(NULL, " \t\r", &rest);
        if (!token || strtok_r(NULL, " \t\r", &rest) || strlen(token) < SHORTEST_TOKEN ||
            strlen(token) > EDDY_MAX_SECRET)
            return eddy_fail(err, EINVAL, "%s: line %u is not a user and a token of %d to %d characters", path, number,
                             SHORTEST_TOKEN, EDDY_MAX_SECRET);
        if (hello && is_same_token(token, hello->token) && (!hello->user[0] || strcmp(user, hello->user) == 0))
            found = user;
    }
    if (hello && !found)
        return eddy_fail(err, EACCES, hello->token[0] ? "the user or the token is wrong" : "the agent needs a token");
    if (hello)
        snprintf(hello->user, sizeof hello->user, "%s", found);
    return 0;
}

int eddy_tokens_check(const char *path, struct eddy_hello *hello, struct eddy_error *err)
{
    struct stat about;
    if (stat(path, &about) == 0 && about.st_mode & (S_IRWXG | S_IRWXO)) {
        eddy_fail(err, EINVAL, "other users may open the tokens in %s", path);
        return eddy_error_help(err, "chmod 600 %s", path);
    }
    struct eddy_buffer text = {0};
    int status = eddy_file_read(path, &text, err);
    status = status < 0 ? status : search(path, text.data, hello, err);
    eddy_buffer_free(&text);
    return status;
}

/* As /proc/net/tcp has it. */
static void spell_address(struct eddy_buffer *out, const struct sockaddr_storage *address)
{
    const struct sockaddr_in *four = (const void *)address;
    const struct sockaddr_in6 *six = (const void *)address;
    bool is_four = address->ss_family == AF_INET;
    for (size_t i = 0; i < (is_four ? 1 : 4); i++)
        eddy_buffer_printf(out, "%08X", is_four ? four->sin_addr.s_addr : six->sin6_addr.s6_addr32[i]);
    eddy_buffer_printf(out, ":%04X ", ntohs(is_four ? four->sin_port : six->sin6_port));
}

int eddy_identify_local(int socket, struct eddy_hello *hello, struct eddy_error *err)
{
    struct sockaddr_storage ours = {0}, theirs = {0};
    getsockname(socket, (struct sockaddr *)&ours, &(socklen_t){sizeof ours});
    getpeername(socket, (struct sockaddr *)&theirs, &(socklen_t){sizeof theirs});
    struct eddy_buffer wanted = {0}, sockets = {0};
    spell_address(&wanted, &theirs);
    spell_address(&wanted, &ours);
    eddy_buffer_printf(&wanted, "01 "); /* established: one that is closed shows as root's */
    int status = eddy_file_read(ours.ss_family == AF_INET ? "/proc/net/tcp" : "/proc/net/tcp6", &sockets, err);
    char *rest = status < 0 ? NULL : strstr(sockets.data, wanted.data);
    const char *field = rest ? strtok_r(rest + wanted.length, " ", &rest) : NULL;
    for (int i = 0; field && i < UID_FIELD; i++)
        field = strtok_r(NULL, " ", &rest);
    if (field)
        snprintf(hello->user, sizeof hello->user, "user:%s", field);
    eddy_buffer_free(&wanted);
    eddy_buffer_free(&sockets);
    return field ? 0 : eddy_fail(err, EACCES, "the agent cannot tell which local user this is; give it --tokens");
}
