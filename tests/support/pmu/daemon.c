/* Stands in for likwid-accessD, and serves the simulated registers. LIKWID starts it with neither
 * arguments nor environment, so their file lies beside the program. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "registers.h"

enum message_type { READ, WRITE, CHECK, EXIT };

struct message {
    uint32_t cpu, address;
    uint64_t value;
    int device, type, error;
};

static int accept_client(void)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path, sizeof name.sun_path, "/tmp/likwid-%d", (int)getpid());
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&name, sizeof name) < 0 ||
        listen(listener, 1) < 0)
        return -1;
    alarm(30);
    int client = accept(listener, NULL, NULL);
    alarm(0);
    unlink(name.sun_path);
    return client;
}

int main(void)
{
    char program[PATH_MAX] = "";
    char registers[PATH_MAX + sizeof ".registers"];
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return 1;
    snprintf(registers, sizeof registers, "%s.registers", program);
    pmu_open_registers(registers);
    int client = accept_client();
    if (client < 0)
        return 1;
    struct message message;
    while (read(client, &message, sizeof message) == sizeof message && message.type != EXIT) {
        if (message.type == READ)
            message.value = pmu_read_register((int)message.cpu, message.address);
        else if (message.type == WRITE)
            pmu_write_register((int)message.cpu, message.address, message.value);
        message.error = 0;
        if (write(client, &message, sizeof message) < 0)
            return 1;
    }
    return 0;
}
