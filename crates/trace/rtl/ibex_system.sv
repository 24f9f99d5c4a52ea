// Ibex as its timing table describes it. Each of its two ports serves one request at a time.
module system (
    input logic clock
);
  `include "board.svh"

  // Port 0 fetches and port 1 moves data.
  logic [1:0] requests, grants, answers, busy = 0;
  logic [31:0] wanted[2], found[2], written;
  int unsigned left[2];
  logic writes;
  logic [3:0] strobes;

  for (genvar port = 0; port < 2; port++) begin : ports
    assign answers[port] = busy[port] && left[port] == 0;
    assign grants[port]  = requests[port] && (!busy[port] || answers[port]);
    always_ff @(posedge clock) begin
      busy[port] <= grants[port] || (busy[port] && !answers[port]);
      left[port] <= grants[port] ? delay(wanted[port], port == 1 && writes) : left[port] - 1;
      if (grants[port]) found[port] <= memory[wanted[port][20:2]];
    end
  end

  always_ff @(posedge clock)
    if (grants[1] && writes)
      memory[wanted[1][20:2]] <= merged(memory[wanted[1][20:2]], written, strobes);

  logic [31:0] registers[32], register_data;
  logic [4:0] first_read, second_read, register_written;
  logic register_writes;
  always_ff @(posedge clock) if (register_writes) registers[register_written] <= register_data;

  ibex_core core (
      .clk_i(clock),
      .rst_ni(running || cycle == 0),
      .fetch_enable_i(ibex_pkg::IbexMuBiOn),
      .instr_req_o(requests[0]),
      .instr_gnt_i(grants[0]),
      .instr_rvalid_i(answers[0]),
      .instr_addr_o(wanted[0]),
      .instr_rdata_i(found[0]),
      .data_req_o(requests[1]),
      .data_gnt_i(grants[1]),
      .data_rvalid_i(answers[1]),
      .data_addr_o(wanted[1]),
      .data_rdata_i(found[1]),
      .data_we_o(writes),
      .data_be_o(strobes),
      .data_wdata_o(written),
      .rf_raddr_a_o(first_read),
      .rf_raddr_b_o(second_read),
      .rf_rdata_a_ecc_i(first_read == 0 ? 0 : registers[first_read]),
      .rf_rdata_b_ecc_i(second_read == 0 ? 0 : registers[second_read]),
      .rf_we_wb_o(register_writes),
      .rf_waddr_wb_o(register_written),
      .rf_wdata_wb_ecc_o(register_data),
      .rvfi_valid(retired),
      .rvfi_trap(trapped),
      .rvfi_insn(instruction),
      .rvfi_pc_rdata(address),
      .rvfi_rd_addr(destination),
      .rvfi_rd_wdata(result)
  );
endmodule
