// What both systems share: reset, 2 MiB of memory, and a line on standard error for each
// instruction that retires, with the time, its address, and the stack pointer and link register before it.

localparam logic [31:0] FastMemory = 32'h001d_0000;
localparam logic [31:0] StandardError = 32'h8000_0002;
localparam logic [31:0] SystemCall = 32'h0000_0073;

logic [31:0] memory[1 << 19]  /* verilator public_flat_rw */;
int unsigned wait_states;
string image;

initial begin
  if (!$value$plusargs("wait_states=%d", wait_states)) $fatal(1, "no +wait_states");
  if (!$value$plusargs("image=%s", image)) $fatal(1, "no +image");
  $readmemh(image, memory);
end

longint unsigned cycle = 0;
wire running = cycle > 4;
always_ff @(posedge clock) cycle <= cycle + 1;

// Fetches wait, and so do loads from outside the stack and the instance.
function automatic int unsigned delay(logic [31:0] address, logic writes);
  return writes || address >= FastMemory ? 0 : wait_states;
endfunction

function automatic logic [31:0] merged(logic [31:0] old, logic [31:0] data, logic [3:0] bytes);
  logic [31:0] mask = {{8{bytes[3]}}, {8{bytes[2]}}, {8{bytes[1]}}, {8{bytes[0]}}};
  return old & ~mask | data & mask;
endfunction

logic retired, trapped;
logic [4:0] destination;
logic [31:0] instruction, address, result, stack = 0, link = 0;

always_ff @(posedge clock)
  if (retired) begin
    if (instruction == SystemCall) $finish(0);
    else if (trapped) $fatal(1, "trap at %h", address);
    $fdisplay(StandardError, "%0d %0d %0d %0d", cycle, address, stack, link);
    if (destination == 1) link <= result;
    if (destination == 2) stack <= result;
  end
