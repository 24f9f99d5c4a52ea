// PicoRV32 as its timing table describes it.
module system (
    input logic clock
);
  `include "board.svh"

  logic valid;
  logic [3:0] strobes;
  logic [31:0] wanted, written;
  int unsigned waited = 0;
  wire ready = valid && waited == delay(wanted, strobes != 0);

  always_ff @(posedge clock) begin
    waited <= valid && !ready ? waited + 1 : 0;
    if (ready) memory[wanted[20:2]] <= merged(memory[wanted[20:2]], written, strobes);
  end

  picorv32 #(
      .ENABLE_MUL(1),
      .ENABLE_DIV(1),
      .BARREL_SHIFTER(1),
      .PROGADDR_RESET(32'h80)
  ) core (
      .clk(clock),
      .resetn(running),
      .mem_valid(valid),
      .mem_ready(ready),
      .mem_addr(wanted),
      .mem_wdata(written),
      .mem_wstrb(strobes),
      .mem_rdata(memory[wanted[20:2]]),
      .rvfi_valid(retired),
      .rvfi_trap(trapped),
      .rvfi_insn(instruction),
      .rvfi_pc_rdata(address),
      .rvfi_rd_addr(destination),
      .rvfi_rd_wdata(result)
  );
endmodule
