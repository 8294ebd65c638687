#include "shim/trace_folder.h"

#include "common/settings.h"
#include "shim/process.h"
#include "shim/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_FLAGS = O_PATH | O_DIRECTORY };

static void make_parents(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

static void hide_from_git(int folder) {
    int file = open_aside(folder, ".gitignore", O_WRONLY | O_CREAT | O_EXCL, 0644);
    if (file < 0)
        return;
    if (write(file, "*\n", 2) != 2)
        unlinkat(folder, ".gitignore", 0);
    close(file);
}

/* People do point GPUSHIM_DIR at a link to their scratch space. Only their own link, or root's, is followed. */
static bool is_trusted_link(const char *path) {
    struct stat link;
    return settings.folder_chosen && lstat(path, &link) == 0 && (link.st_uid == geteuid() || link.st_uid == 0);
}

int open_wanted_folder(char path[PATH_MAX]) {
    const char *name = settings.folder_chosen ? settings.folder : DEFAULT_TRACE_FOLDER;
    bool relative = *name != '/' && *launch.folder;
    int length = snprintf(path, PATH_MAX, "%s%s%s", relative ? launch.folder : "", relative ? "/" : "", name);
    if (length >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return -1;
    }
    while (length > 1 && path[length - 1] == '/') /* a closing slash would make even O_NOFOLLOW follow */
        path[--length] = '\0';
    if (settings.folder_chosen)
        make_parents(path);
    bool created = mkdir(path, 0777) == 0;
    int reason = errno;
    int folder = open_aside(AT_FDCWD, path, FOLDER_FLAGS | (is_trusted_link(path) ? 0 : O_NOFOLLOW), 0);
    if (folder < 0 && !created && reason != EEXIST)
        errno = reason;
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
