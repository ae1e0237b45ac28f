#include "web/listener.h"

#include <arpa/inet.h>

static void assert_on_loopback(const Listener *listener)
{
    struct sockaddr_in address = {0};

    getsockname(listener->fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    g_assert_cmpint(address.sin_family, ==, AF_INET);
    g_assert_cmphex(ntohl(address.sin_addr.s_addr), ==, INADDR_LOOPBACK);
}

static void test_default(void)
{
    g_autoptr(Listener) first = listener_open(&(ListenOptions){0}, NULL);
    g_autoptr(Listener) second = listener_open(&(ListenOptions){0}, NULL);

    assert_on_loopback(first);
    assert_on_loopback(second);
    g_assert_cmpstr(first->origin, !=, second->origin);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/listener/the-default-is-loopback-also-when-its-port-is-taken", test_default);
    return g_test_run();
}
