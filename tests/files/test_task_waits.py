"""Which parked goroutines are idle, and what the verdict says of the others."""
import pytest

from stories import sketch

HANDLER = "net/http.(*conn).serve;net/http.serverHandler.ServeHTTP;main.checkout"
MUTEX = "sync.(*Mutex).Lock;runtime.semacquire1"
RECEIVE = "runtime.chanrecv1;runtime.chanrecv"
READ = "net.(*conn).Read;internal/poll.(*FD).Read"
REQUEST = "net/http.(*Client).Do;net/http.(*Transport).roundTrip;runtime.selectgo"
IDLE_THREAD = "1 wait 0 1000 runtime.mstart;runtime.sysmon;runtime.futex call=futex"


def parked(folder, counts, thread=IDLE_THREAD, rounds=10):
    """A second in which so many goroutines had each stack, in that many of ten readings."""
    story = f"1 thread server\n{thread}\n"
    for stack, count in counts.items():
        for at in range(50, 100 * rounds, 100):
            story += f"1 count {at} {at} runtime.goexit;{stack};runtime.gopark event=tasks weight={count * 10**8}\n"
    return sketch(folder, story)


def standings(recording, *options):
    return {wait["call_site"]: wait["standing"] for wait in recording.report(*options)["task_waits"]}


@pytest.mark.parametrize("stack, standing", [
    (f"main.worker;{MUTEX}", "held up"),
    (f"main.worker;sync.(*Cond).Wait;{MUTEX}", "held up"),
    ("main.produce;runtime.chansend", "held up"),
    (f"{HANDLER};{RECEIVE}", "held up"),
    (f"{HANDLER};time.Sleep", "held up"),
    (f"main.crawl;{REQUEST}", "held up"),
    (f"net/http.(*conn).serve;net/http.serverHandler.ServeHTTP;{REQUEST}", "held up"),
    (f"{HANDLER};sync.(*WaitGroup).Wait", "held up"),
    ("main.main;main.run;sync.(*WaitGroup).Wait", "idle"),
    (f"{HANDLER};github.com/gorilla/websocket.(*Conn).NextReader;{READ}", "idle"),
    (f"net/http.(*conn).serve;{READ}", "idle"),
    ("main.main;main.run;main.listen;internal/poll.(*FD).Accept", "idle"),
    ("main.start.func1;main.run;main.loop;runtime.selectgo", "idle"),
    ("main.start.func1;main.refresh;time.Sleep", "idle"),
    ("main.run;main.janitor;time.Sleep", "idle"),
    ("main.run;main.refresh;time.Sleep", "unclear"),
    (f"main.session;main.parseLine;{READ}", "unclear"),
    (f"main.run;main.(*pool).acquire;{RECEIVE}", "unclear"),
])
def test_what_a_stack_alone_says(folder, stack, standing):
    assert list(standings(parked(folder, {stack: 5})).values()) == [standing]


def test_a_wait_inside_a_workers_loop_is_part_of_the_work_whatever_the_filters(folder):
    recording = parked(folder, {f"main.worker;{RECEIVE}": 5, f"main.worker;main.lookUp;{READ}": 3})
    assert standings(recording) == {"main.worker": "idle", "main.lookUp": "held up"}
    assert standings(recording, "--focus", "lookUp", "--event", "tasks") == {"main.lookUp": "held up"}
    assert standings(recording, "--idle", "lookUp", "--not-idle", "chanrecv") == {
        "main.worker": "held up", "main.lookUp": "idle"}


def test_the_heavier_of_threads_and_goroutines_leads_the_verdict(folder):
    running = "1 run 0 1000 runtime.goexit;main.compress count=1000"
    crowd = parked(folder, {f"{HANDLER};{MUTEX}": 50}, running).report()["verdict"]
    assert crowd["text"].startswith("On average 50 goroutines were waiting for a mutex in main.checkout. 100% of "
                                    "the threads' time was spent running in main.compress")
    few = parked(folder, {f"{HANDLER};{MUTEX}": 1}, running, rounds=5).report()["verdict"]
    assert [finding["event"] for finding in few["findings"]] == ["wall-time", "tasks"]
    assert "0.5 goroutines" in few["text"]


def test_neither_a_chance_sighting_nor_an_unclear_wait_is_called_a_cause(folder):
    assert "goroutines" not in parked(folder, {f"{HANDLER};{MUTEX}": 9}, rounds=1).report()["verdict"]["text"]
    verdict = parked(folder, {f"main.session;main.parseLine;{READ}": 9}).report()["verdict"]
    assert "nothing shows whether" in verdict["text"] and "sysmon" not in verdict["text"]
    assert all(finding["event"] != "tasks" for finding in verdict["findings"])


def test_a_request_that_fans_out_is_named_although_its_goroutines_look_idle(folder):
    recording = parked(folder, {f"{HANDLER};sync.(*WaitGroup).Wait": 4, f"main.checkout.func1;{READ}": 8})
    assert "in main.checkout" in recording.report()["verdict"]["text"]


@pytest.mark.parametrize("waiters", [2, 50])
def test_a_mutexs_holder_is_described_once(folder, waiters):
    recording = parked(folder, {f"{HANDLER};{MUTEX}": waiters, f"{HANDLER};main.audit;time.Sleep": 1})
    text = recording.report()["verdict"]["text"]
    assert text.count("sleeping in main.audit") == 1 and text.endswith("perhaps holding that mutex.")


def test_a_closure_is_a_call_site(folder):
    assert standings(parked(folder, {f"main.logged;main.main.func2;{MUTEX}": 5})) == {"main.main.func2": "held up"}


def test_the_goroutines_and_not_the_pollers_socket_say_whether_anything_was_held_up(folder):
    poller = ("1 wait 0 1000 runtime.mcall;runtime.findRunnable;runtime.netpoll;runtime.epollwait;k:ep_poll "
              "call=epoll_pwait socket=10.0.0.7:80 role=reply")
    assert not parked(folder, {f"main.worker;{RECEIVE}": 5}, poller).report()["verdict"]["findings"]
    text = parked(folder, {f"{HANDLER};{REQUEST}": 5}, poller).report()["verdict"]["text"]
    assert text.startswith("On average 5.0 goroutines") and text.endswith("a reply from 10.0.0.7:80.")
