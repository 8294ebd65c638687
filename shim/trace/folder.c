#include "shim/trace/folder.h"

#include "common/base/settings.h"
#include "shim/os/process.h"
#include "shim/os/settings.h"
#include "shim/os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_FLAGS = O_PATH | O_DIRECTORY };

static void hide_from_git(int folder) {
    int file = open_aside(folder, ".gitignore", O_WRONLY | O_CREAT | O_EXCL, 0644);
    if (file < 0)
        return;
    if (write(file, "*\n", 2) != 2)
        unlinkat(folder, ".gitignore", 0);
    close(file);
}

/* People do reach their scratch space through a link, so their own links and the system's are followed. In a user
 * namespace, the system is not user 0. */
static bool is_trusted(const struct stat *link) {
    struct stat root;
    return link->st_uid == geteuid() || link->st_uid == 0 || (stat("/", &root) == 0 && link->st_uid == root.st_uid);
}

/* The link is read through its descriptor, so it cannot be exchanged after the check. */
static int follow(int parent, int link, const struct stat *status) {
    static char target[PATH_MAX]; /* under the start lock */
    ssize_t length = readlinkat(link, "", target, sizeof target - 1);
    if (length < 0)
        return -1;
    target[length] = '\0';
    errno = UNTRUSTED_LINK;
    return settings.folder_chosen && is_trusted(status) ? open_aside(parent, target, FOLDER_FLAGS, 0) : -1;
}

static void close_quietly(int descriptor) {
    int reason = errno;
    close(descriptor);
    errno = reason;
}

/* Opens a folder inside `parent`, making it if need be. */
static int step_into(int parent, const char *name, bool *created) {
    struct stat status;
    int entry = open_aside(parent, name, O_PATH | O_NOFOLLOW, 0);
    *created = entry < 0 && errno == ENOENT && mkdirat(parent, name, 0777) == 0;
    if (entry < 0 && (*created || errno == EEXIST))
        entry = open_aside(parent, name, O_PATH | O_NOFOLLOW, 0);
    if (entry < 0 || fstat(entry, &status) != 0 || !S_ISLNK(status.st_mode))
        return entry;
    int folder = follow(parent, entry, &status);
    close_quietly(entry);
    return folder;
}

/* One part at a time, because a link may have been planted anywhere on the way. */
static int open_by_parts(const char *path, bool *created) {
    int folder = open_aside(AT_FDCWD, *path == '/' ? "/" : ".", FOLDER_FLAGS, 0);
    while (folder >= 0 && *(path += strspn(path, "/"))) {
        char name[NAME_MAX + 2]; /* a longer one stays too long */
        int length = (int)strcspn(path, "/"), parent = folder;
        snprintf(name, sizeof name, "%.*s", length, path);
        folder = step_into(parent, name, created);
        close_quietly(parent);
        path += length;
    }
    return folder;
}

int open_wanted_folder(char path[PATH_MAX]) {
    const char *name = settings.folder_chosen ? settings.folder : DEFAULT_TRACE_FOLDER;
    bool relative = *name != '/' && *origin.folder, created = false;
    int length = snprintf(path, PATH_MAX, "%s%s%s", relative ? origin.folder : "", relative ? "/" : "", name);
    if (length >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return -1;
    }
    while (length > 1 && path[length - 1] == '/')
        path[--length] = '\0';
    int folder = open_by_parts(path, &created);
    if (folder >= 0 && created && same_text(file_name(path), DEFAULT_TRACE_FOLDER) && file_size_limit() > 2)
        hide_from_git(folder);
    return folder;
}

int open_fallback_folder(char path[PATH_MAX]) {
    struct stat status;
    fallback_trace_folder(path, PATH_MAX - sizeof "-XXXXXX");
    mkdir(path, 0700);
    int folder = open_aside(AT_FDCWD, path, FOLDER_FLAGS | O_NOFOLLOW, 0);
    if (folder >= 0 && fstat(folder, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & 077))
        return folder;
    if (folder >= 0)
        close(folder);
    memcpy(path + strlen(path), "-XXXXXX", sizeof "-XXXXXX");
    return mkdtemp(path) ? open_aside(AT_FDCWD, path, FOLDER_FLAGS | O_NOFOLLOW, 0) : -1;
}
