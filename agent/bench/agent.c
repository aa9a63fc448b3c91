#include "agent/bench/agent.h"

#include "agent/control/channel.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/memory.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SCRIPT "bench.dos"

static _Noreturn void become_agent(const struct eddy_bench_agent *agent, int core, int output)
{
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(output, STDOUT_FILENO);
    setenv("EDDY_DIR", agent->space, 1);
    setenv("EDDY_DATA", agent->data, 1);
    execl("/proc/self/exe", "eddy", "agent", SCRIPT, core < 0 ? NULL : "--cores", eddy_format("%d", core),
          (char *)NULL);
    _exit(127);
}

static int start(struct eddy_bench_agent *agent, int core, struct eddy_error *err)
{
    int output[2];
    if (!mkdtemp(agent->data) || pipe2(output, O_CLOEXEC) < 0 || (agent->supervisor = fork()) < 0)
        return eddy_fail_system(err, errno, "cannot start an agent with the data folder %s", agent->data);
    if (agent->supervisor == 0)
        become_agent(agent, core, output[1]);
    close(output[1]);
    char line[256];
    ssize_t length = read(output[0], line, sizeof line);
    close(output[0]);
    return length > 0 ? 0 : eddy_fail(err, ECHILD, "the agent did not start");
}

int eddy_bench_agent_open(struct eddy_bench_agent *agent, const struct eddy_bench_side *side, const char *script,
                          bool spins, struct eddy_error *err)
{
    *agent = (struct eddy_bench_agent){.space = eddy_format("%s/agent%d", side->directory, side->index)};
    if (!side->leader)
        return 0;
    const char *temporary = getenv("TMPDIR");
    agent->data = eddy_format("%s/eddy-bench-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    EDDY_TRY(eddy_file_write_synced(SCRIPT, script, strlen(script), err));
    EDDY_TRY(start(agent, spins ? side->other_core : -1, err));
    char *folder = eddy_format("%s/agent", agent->space);
    int channel = eddy_channel_connect(folder, "worker.bench", &agent->worker, err);
    free(folder);
    return channel < 0 ? channel : close(channel);
}

void eddy_bench_agent_close(struct eddy_bench_agent *agent)
{
    if (agent->worker > 0)
        kill(agent->worker, SIGCONT);
    if (agent->supervisor > 0 && kill(agent->supervisor, SIGTERM) == 0)
        waitpid(agent->supervisor, NULL, 0);
    if (agent->data)
        eddy_folder_remove(agent->data);
    free(agent->space);
    free(agent->data);
}
