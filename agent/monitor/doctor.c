/* `eddy doctor`. Where it can, a check tries the very thing that Eddy will do. */
#include "agent/cli/support.h"
#include "agent/runtime/report.h"
#include "agent/supervisor/service.h"
#include "base/file.h"
#include "ringbuf/log/disk.h"
#include "script/compile/toolchain.h"

#include <dlfcn.h>
#include <glob.h>
#include <linux/magic.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MIB = 1 << 20, ROOMY_MIB = 256, LAST_SYSTEM_USER = 999 };

struct doctor {
    struct eddy_namespace *space; /* NULL if it cannot be opened */
    int cores[EDDY_MAX_THREADS], core_count;
    struct eddy_value *report; /* NULL if findings are printed for people */
    const char *check;
};

/* With no `fix`, all is well. */
static EDDY_PRINTF(3) void find(struct doctor *doctor, const char *fix, const char *format, ...)
{
    char finding[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(finding, sizeof finding, format, args);
    va_end(args);
    const char *verdict = fix ? "warning" : "ok";
    if (doctor->report)
        eddy_report_add(doctor->report, (eddy_cell[]){eddy_text_cell(doctor->check), eddy_text_cell(verdict),
                                                      eddy_text_cell(finding), eddy_text_cell(fix)});
    else
        printf("%-8s %-15s %s\n", verdict, doctor->check, finding);
    if (fix && !doctor->report)
        printf("%-24s fix: %s\n", "", fix);
}

struct setting {
    char text[1024];
};

/* The first line of a file of the kernel's; empty if there is none. */
static EDDY_PRINTF(1) struct setting read_setting(const char *format, ...)
{
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(path, sizeof path, format, args);
    va_end(args);
    struct setting setting = {""};
    struct eddy_buffer text = {0};
    struct eddy_error missing;
    if (eddy_file_read(path, &text, &missing) == 0)
        snprintf(setting.text, sizeof setting.text, "%.*s", (int)strcspn(text.data, "\n"), text.data);
    eddy_buffer_free(&text);
    return setting;
}

static void check_shared_memory(struct doctor *doctor)
{
    static const char grow[] = "mount -o remount,size=4G /dev/shm, and the same size in /etc/fstab; for a container, "
                               "--shm-size=4g. 'eddy ls' shows what each table takes.";
    struct eddy_error err;
    doctor->space = eddy_cli_namespace(&err);
    struct statfs system;
    if (!doctor->space || fstatfs(eddy_namespace_fd(doctor->space), &system) < 0) {
        bool is_full = !doctor->space && err.code == ENOSPC;
        find(doctor, is_full ? grow : "set EDDY_DIR to a folder of your own under /dev/shm.", "%s",
             doctor->space ? strerror(errno) : err.message);
        return;
    }
    const char *path = eddy_namespace_path(doctor->space);
    uintmax_t size = system.f_blocks * system.f_bsize / MIB, left = system.f_bavail * system.f_bsize / MIB;
    if (system.f_type != TMPFS_MAGIC)
        find(doctor, "set EDDY_DIR to a folder under /dev/shm.", "%s is not on tmpfs, so appends may wait for the disk",
             path);
    else if (size == 0)
        find(doctor, NULL, "%s is on a tmpfs with no limit", path);
    else
        find(doctor, left < ROOMY_MIB ? grow : NULL, "%s has %ju MiB free of %ju MiB", path, left, size);
}

static bool has_huge_shared_pages(void)
{
    static const char field[] = "ShmemPmdMapped:";
    struct eddy_buffer text = {0};
    struct eddy_error missing;
    const char *line =
        eddy_file_read("/proc/self/smaps_rollup", &text, &missing) == 0 ? strstr(text.data, field) : NULL;
    bool has = line && strtol(line + strlen(field), NULL, 10) > 0;
    eddy_buffer_free(&text);
    return has;
}

static void check_huge_pages(struct doctor *doctor)
{
    const uint64_t bytes = 2 * MIB, repeated = sysconf(_SC_PAGESIZE);
    struct eddy_error err;
    int file = doctor->space ? eddy_file_create(eddy_namespace_fd(doctor->space), &(struct eddy_label){"eddytest", 1},
                                                bytes, "a trial ring", &err)
                             : -1;
    void *ring = file < 0 ? NULL : eddy_file_map_ring(file, bytes, repeated, true, "a trial ring", &err);
    if (file >= 0)
        close(file);
    if (!ring) {
        find(doctor, "mend the shared memory first.", "there is no room to try them");
        return;
    }
    eddy_ask_for_huge_pages(ring, bytes);
    if (has_huge_shared_pages())
        find(doctor, NULL, "a trial ring was given huge pages");
    else
        find(doctor,
             "mount -o remount,huge=within_size /dev/shm, and see that "
             "/sys/kernel/mm/transparent_hugepage/shmem_enabled is not 'deny'.",
             "a trial ring was given none, so large rings will miss the TLB more often");
    munmap(ring, bytes + repeated);
}

static void check_io_uring(struct doctor *doctor)
{
    struct eddy_disk disk;
    eddy_disk_open(&disk);
    if (disk.refused)
        find(doctor,
             disk.refused == ENOMEM
                 ? "raise the limit on locked memory: ulimit -l, or LimitMEMLOCK in the unit."
                 : "sysctl kernel.io_uring_disabled=0; for a container, a seccomp profile that allows io_uring.",
             "it is refused (%s), so logs use plain writes, which are as durable", strerror(disk.refused));
    else
        find(doctor, NULL, "logs can be written with it");
    eddy_disk_close(&disk);
}

static void read_remove_ipc(const char *path, bool *removes)
{
    struct eddy_buffer text = {0};
    struct eddy_error missing;
    char *rest = eddy_file_read(path, &text, &missing) == 0 ? text.data : NULL, value[8];
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (sscanf(line, " RemoveIPC = %7s", value) == 1)
            *removes = !strchr("0nNfF", value[0]) && strcasecmp(value, "off") != 0;
    eddy_buffer_free(&text);
}

/* logind reads its drop-ins in the order of their names, and of two with one name that in /etc counts. */
static int compare_drop_ins(const void *a, const void *b)
{
    const char *left = *(char *const *)a, *right = *(char *const *)b;
    int order = strcmp(strrchr(left, '/'), strrchr(right, '/'));
    return order ? order : strcmp(right, left);
}

static bool logind_removes_ipc(void)
{
    bool removes = true;
    read_remove_ipc("/etc/systemd/logind.conf", &removes);
    glob_t files;
    if (glob("/{etc,run,usr/lib}/systemd/logind.conf.d/*.conf", GLOB_BRACE, NULL, &files) != 0)
        return removes;
    qsort(files.gl_pathv, files.gl_pathc, sizeof *files.gl_pathv, compare_drop_ins);
    for (size_t i = 0; i < files.gl_pathc; i++)
        read_remove_ipc(files.gl_pathv[i], &removes);
    globfree(&files);
    return removes;
}

static void check_remove_ipc(struct doctor *doctor)
{
    const struct passwd *user = getpwuid(geteuid());
    char *linger = eddy_format("/var/lib/systemd/linger/%s", user ? user->pw_name : "?");
    if (access("/run/systemd/system", F_OK) < 0)
        find(doctor, NULL, "systemd is not running, so no logout removes the tables");
    else if (!logind_removes_ipc())
        find(doctor, NULL, "it is off");
    else if (geteuid() <= LAST_SYSTEM_USER || access(linger, F_OK) == 0)
        find(doctor, NULL, "it spares this user, who is a system user or lingers");
    else
        find(doctor, "loginctl enable-linger; or set RemoveIPC=no in /etc/systemd/logind.conf.",
             "logind will delete the tables when this user's last session ends");
    free(linger);
}

/* The kernel's lists are like "0-3,8", and may have more cores than an agent takes. */
static bool lists_core(const char *list, int core)
{
    for (char *at = (char *)list; *at >= '0' && *at <= '9'; at += *at == ',') {
        long first = strtol(at, &at, 10), last = *at == '-' ? strtol(at + 1, &at, 10) : first;
        if (first <= core && core <= last)
            return true;
    }
    return false;
}

#define CPU_FOLDER "/sys/devices/system/cpu/"

static void check_isolation(struct doctor *doctor)
{
    static const char isolate[] = "for the least jitter, boot with isolcpus=LIST nohz_full=LIST rcu_nocbs=LIST, and "
                                  "give those cores to 'eddy agent --cores'.";
    struct setting isolated = read_setting(CPU_FOLDER "isolated"), online = read_setting(CPU_FOLDER "online");
    for (const int *core = doctor->cores; core < doctor->cores + doctor->core_count; core++)
        if (!lists_core(online.text, *core))
            find(doctor, "choose among the cores that are online.", "there is no core %d: the cores are %s", *core,
                 online.text);
        else if (lists_core(isolated.text, *core))
            find(doctor, NULL, "core %d is isolated", *core);
        else
            find(doctor, isolate, "core %d is not isolated, so other work may interrupt its thread", *core);
    if (doctor->core_count == 0 && isolated.text[0])
        find(doctor, NULL, "cores %s are isolated", isolated.text);
    else if (doctor->core_count == 0)
        find(doctor, isolate, "none of cores %s is isolated", online.text);
}

/* Those that share the core's last level of cache. */
static struct setting cache_mates(int core)
{
    struct setting mates = {""}, level;
    for (int index = 0; (level = read_setting(CPU_FOLDER "cpu%d/cache/index%d/shared_cpu_list", core, index)).text[0];
         index++)
        mates = level;
    return mates;
}

static void check_caches(struct doctor *doctor)
{
    struct setting mates = cache_mates(doctor->core_count ? doctor->cores[0] : 0);
    if (!mates.text[0]) {
        find(doctor, "compare pairs of cores with 'eddy bench'.", "the kernel does not say which cores share a cache");
        return;
    }
    bool is_apart = doctor->core_count == 0 && strcmp(mates.text, read_setting(CPU_FOLDER "online").text) != 0;
    for (int i = 0; i < doctor->core_count; i++) {
        int core = doctor->cores[i];
        is_apart |= !lists_core(mates.text, core);
        struct setting threads = read_setting(CPU_FOLDER "cpu%d/topology/thread_siblings_list", core);
        for (int other = 0; other < i; other++)
            if (lists_core(threads.text, doctor->cores[other]))
                find(doctor, "give the agent one thread of each physical core.",
                     "cores %d and %d are threads of one physical core", doctor->cores[other], core);
    }
    if (is_apart)
        find(doctor, "keep a feed, its pipelines (--cores) and their readers on cores that share a cache.",
             "only cores %s share a cache, and a row takes longer to reach any other", mates.text);
    else
        find(doctor, NULL, "cores %s share a cache", mates.text);
}

static void check_compiler(struct doctor *doctor)
{
    struct eddy_error err;
    void *kernel = eddy_load_kernel("int eddy_trial;\n", true, &err);
    if (kernel) {
        find(doctor, NULL, "a trial kernel was built and loaded");
        dlclose(kernel);
    } else {
        find(doctor, "install gcc or clang, or name one in CC; XDG_CACHE_HOME must be writable and not noexec.",
             "engines will be interpreted, which is slower: %s", err.message);
    }
}

static int run(struct eddy_invocation *call)
{
    static const struct {
        const char *name;
        void (*run)(struct doctor *doctor);
    } checks[] = {
        {"shared memory", check_shared_memory}, {"huge pages", check_huge_pages},    {"io_uring", check_io_uring},
        {"RemoveIPC", check_remove_ipc},        {"isolated cores", check_isolation}, {"shared caches", check_caches},
        {"compiler", check_compiler},
    };
    enum eddy_text_format format = eddy_option_format(call, EDDY_FORMAT_TABLE);
    const char *cores = eddy_option_text(call, "cores", NULL);
    struct doctor doctor = {0};
    doctor.core_count = cores && !call->wrong ? eddy_cores_parse(cores, doctor.cores, call->err) : 0;
    call->wrong |= doctor.core_count < 0;
    if (call->wrong)
        return -EINVAL;
    if (format != EDDY_FORMAT_TABLE)
        doctor.report = eddy_report_new("check STRING, verdict STRING, finding STRING, fix STRING");
    for (size_t i = 0; i < EDDY_COUNT(checks); i++) {
        doctor.check = checks[i].name;
        checks[i].run(&doctor);
    }
    int status = doctor.report ? eddy_table_print(doctor.report, format, stdout, call->err) : 0;
    eddy_unref(doctor.report);
    eddy_namespace_close(doctor.space);
    return status;
}

const struct eddy_command eddy_doctor_command = {
    .name = "doctor",
    .summary = "Check this host's settings, and say how to mend each that is amiss",
    .details = "Run it as the agent's user. It changes no setting, and its exit status is 0 whatever it finds.",
    .options = {{"cores", "LIST", "the cores that the agent is to have, as in 2,4-6", 0}, EDDY_FORMAT_OPTION("table")},
    .run = run,
};
