// A 4 x 4 multiplier.
module multiplier(input [3:0] a, b, output [7:0] y);
  assign y = a * b;
endmodule
