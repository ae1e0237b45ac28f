/* GNU tar's format, without times or owners, so that equal projects give equal bytes. */
#include "project/project.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/each.h"

enum { BLOCK = 512, CHUNK = 64 << 10, BYTES_A_BREATH = 4 << 20 };
enum { NAME_SIZE = 100, MODE_AT = 100, SIZE_AT = 124, SUM_AT = 148, TYPE_AT = 156, MAGIC_AT = 257 };

typedef struct {
    int fd, problem;
    GChecksum *sum;
    int64_t written, breathed_at;
    BreatheFn *breathe;
    void *arg;
} Packer;

static void put(Packer *packer, const char *bytes, size_t length)
{
    g_checksum_update(packer->sum, (const guchar *)bytes, (gssize)length);
    packer->written += (int64_t)length;
    while (packer->fd >= 0 && length > 0 && !packer->problem) {
        ssize_t count = write(packer->fd, bytes, length);

        packer->problem = count < 0 && errno != EINTR ? errno : 0;
        bytes += MAX(count, 0);
        length -= MAX(count, 0);
    }
    if (packer->breathe && packer->written - packer->breathed_at >= BYTES_A_BREATH) {
        packer->breathed_at = packer->written;
        packer->breathe(packer->arg);
    }
}

static const char ZEROS[2 * BLOCK];

static void pad(Packer *packer)
{
    put(packer, ZEROS, (BLOCK - packer->written % BLOCK) % BLOCK);
}

static void put_header(Packer *packer, const char *name, char type, unsigned mode, int64_t bytes)
{
    char block[BLOCK] = "";
    unsigned sum = 0;

    g_strlcpy(block, name, NAME_SIZE);
    g_snprintf(block + MODE_AT, SIZE_AT - MODE_AT, "%07o%c%07o%c%07o", mode, 0, 0, 0, 0);
    g_snprintf(block + SIZE_AT, SUM_AT - SIZE_AT, "%011" PRIo64 "%c%011o", bytes, 0, 0);
    memset(block + SUM_AT, ' ', TYPE_AT - SUM_AT);
    block[TYPE_AT] = type;
    g_strlcpy(block + MAGIC_AT, "ustar  ", BLOCK - MAGIC_AT);
    for (int i = 0; i < BLOCK; i++)
        sum += (guchar)block[i];
    g_snprintf(block + SUM_AT, TYPE_AT - SUM_AT, "%06o", sum);
    put(packer, block, BLOCK);
}

static bool put_content(Packer *packer, const char *path, int64_t bytes, Error **err)
{
    g_autofree char *chunk = g_malloc(CHUNK);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t count = fd < 0 ? -1 : 0;

    while (fd >= 0 && bytes >= 0 && !packer->problem && (count = read(fd, chunk, CHUNK)) > 0) {
        put(packer, chunk, count);
        bytes -= count;
    }
    bool whole = count >= 0 && (bytes == 0 || packer->problem);

    if (!whole)
        error_set(err, ERR_INVALID, NULL, "cannot read %s: %s", path,
                  count < 0 ? g_strerror(errno) : "it changed meanwhile");
    if (fd >= 0)
        close(fd);
    pad(packer);
    return whole;
}

char *project_pack(const Project *project, int fd, BreatheFn *breathe, void *arg, Error **err)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    Packer packer = {.fd = fd, .sum = sum, .breathe = breathe, .arg = arg};

    EACH (const ProjectFile, file, project->files) {
        g_autofree char *path = g_build_filename(project->folder, file->path, NULL);
        size_t name_size = strlen(file->path) + 1;

        if (name_size > NAME_SIZE) {
            put_header(&packer, "././@LongLink", 'L', 0, (int64_t)name_size);
            put(&packer, file->path, name_size);
            pad(&packer);
        }
        put_header(&packer, file->path, file->is_folder ? '5' : '0', file->mode, file->bytes);
        if (!file->is_folder && !put_content(&packer, path, file->bytes, err))
            return NULL;
    }
    put(&packer, ZEROS, sizeof ZEROS);
    if (!packer.problem && fd >= 0 && fsync(fd) != 0)
        packer.problem = errno;
    if (!packer.problem)
        return g_strdup(g_checksum_get_string(sum));
    error_set(err, ERR_FAILED, "Check that the daemon's home has space.",
              "cannot store the project %s: %s", project->name, g_strerror(packer.problem));
    return NULL;
}
