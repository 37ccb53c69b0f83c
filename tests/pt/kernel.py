"""A scripted kernel, for traces that go through it, with the files that perf record --kcore keeps."""
import subprocess

import harness
from perf_file import padded, words
from pt.processor import FUP, TIP, TIP_PGE

TEXT = 0xFFFFFFFF81000000


class Kernel:
    """Each method writes the trace of one stretch of workloads/pt_kernel.S."""

    def __init__(self, folder):
        folder.mkdir(parents=True)
        flags = ["-nostdlib", "-static", f"-Wl,-Ttext={TEXT:#x},-e,entry,--build-id=none"]
        subprocess.run(["gcc", *flags, harness.WORKLOADS / "pt_kernel.S", "-o", folder / "kcore"], check=True)
        symbols = subprocess.check_output(["nm", "-n", folder / "kcore"], text=True).splitlines()
        self.at = {name: int(address, 16) for address, _, name in map(str.split, symbols)}
        (folder / "kallsyms").write_text("".join(line + "\n" for line in symbols if " T " in line))
        (folder / "modules").write_text("")

    def mapping(self, event):
        fields = words(2**32 - 1, TEXT, 1 << 16, TEXT) + padded("[kernel.kallsyms]_text")
        return event.other(1, fields, 0, 0, misc=1)

    def calls(self, recorder, *returns):
        for name in returns:
            recorder.trace.call(self.at[name])

    def returns(self, recorder, *targets):
        for name in targets:
            recorder.trace.leave(self.at[name])

    def interrupt(self, recorder, stack):
        """A sample's window ends in its handler."""
        recorder.trace.write_address(FUP, stack[0])
        recorder.trace.write_address(TIP, self.at["nmi"])
        self.calls(recorder, "nmi_done")
        recorder.trace.write_address(FUP, self.at["sampling"])
        recorder.trace.pause()
        recorder.take_sample(*stack)
        recorder.pass_time(700)
        recorder.trace.write_address(TIP_PGE, self.at["sampled"])
        self.returns(recorder, "nmi_done")
        recorder.trace.write_address(TIP, stack[0])

    def enter(self, recorder, user_stack=None):
        """Goes through a retpoline and back, up to the branch that chooses whether to switch."""
        recorder.trace.write_address(TIP, self.at["entry"])
        self.calls(recorder, "entry_done", "dispatched", "speculation")
        self.returns(recorder, "work")
        if user_stack:
            callers = self.at["dispatched"] - 1, self.at["entry_done"] - 1
            self.interrupt(recorder, (self.at["working"], *callers, *user_stack))
        self.returns(recorder, "dispatched")

    def switch_out(self, recorder):
        recorder.trace.conditional(False)
        self.calls(recorder, "scheduled", "trace_stopped")

    def stop_tracing(self, recorder):
        recorder.trace.write_address(FUP, self.at["stopping"])
        recorder.trace.pause()

    def switch_in(self, recorder):
        """Tracing starts in another function than it stopped in."""
        recorder.trace.write_address(TIP_PGE, self.at["started"])
        recorder.pass_time(700)
        self.returns(recorder, "trace_started", "scheduled")

    def leave(self, recorder):
        recorder.trace.conditional(True)
        self.returns(recorder, "entry_done")
