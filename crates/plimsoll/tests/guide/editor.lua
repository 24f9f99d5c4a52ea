-- Drives `plimsoll lsp` on the current buffer. It prints "passed", or fails at the first wrong answer.

local PATIENCE = 60000
local buffer = vim.api.nvim_get_current_buf()
local id = vim.lsp.start_client({ cmd = { vim.env.SERVER, "lsp" }, flags = { debounce_text_changes = 0 } })
vim.lsp.buf_attach_client(buffer, id)
local client = vim.lsp.get_client_by_id(id)
assert(vim.wait(PATIENCE, function() return client.initialized end))

local function expect(found, wanted)
  assert(vim.deep_equal(found, wanted), debug.traceback(vim.inspect(found) .. " is not " .. vim.inspect(wanted)))
end

local function line(number, of)
  return vim.api.nvim_buf_get_lines(of or buffer, number - 1, number, true)[1]
end

local function set_line(number, text)
  vim.api.nvim_buf_set_lines(buffer, number - 1, number, true, { text })
end

-- Asks with the cursor at the `|` in `context`, which is sought on line `number`.
local function ask(method, number, context, extra)
  local before, after = context:match("(.*)|(.*)")
  local column = line(number):find(before .. after, 1, true) - 1 + #before
  local _, units = vim.str_utfindex(line(number), column)
  local parameters = vim.tbl_extend("force", extra or {}, {
    textDocument = { uri = vim.uri_from_bufnr(buffer) },
    position = { line = number - 1, character = units },
  })
  local response = client.request_sync("textDocument/" .. method, parameters, PATIENCE, buffer)
  return response.result, response.err
end

local function places(locations)
  return vim.tbl_map(function(it)
    return vim.fn.fnamemodify(vim.uri_to_fname(it.uri), ":t:r") .. ":" .. it.range.start.line + 1
  end, locations)
end

local function await_codes(wanted)
  local function codes()
    local found = vim.diagnostic.get(buffer)
    return vim.tbl_map(function(it) return it.code .. "@" .. it.lnum + 1 .. ":" .. it.col end, found)
  end
  vim.wait(PATIENCE, function() return vim.deep_equal(codes(), wanted) end)
  expect(codes(), wanted)
end

local function hover(number, context)
  return (ask("hover", number, context).contents.value:gsub("```%a*\n?", ""))
end
expect(hover(8, "let po|int"), "point: Point\n")
expect(hover(6, "sign(|n)"), "n: Word\nProved to be in `3..=3` here.")
expect(hover(7, "(|x"), "x: i32\n")
expect(hover(11, "::si|ze"), "pub fn size(p: Point) -> i32 { p.x + p.y }\nSteps along both axes.")
expect(hover(8, "y: |2"), "i32\n")

expect(places({ (ask("definition", 11, "::|size")) }), { "shapes:4" })
expect(places({ (ask("definition", 11, ".|area")) }), { "my main:3" })
expect(places({ (ask("definition", 1, "|shapes")) }), { "shapes:1" })
expect(places(ask("references", 3, "self.|y")), { "my main:3", "my main:8", "shapes:1", "shapes:4" })
expect(places(ask("references", 11, ".|area")), { "my main:2", "my main:3", "my main:11" })
expect(places(ask("references", 10, "|sign", { context = { includeDeclaration = true } })),
  { "my main:5", "my main:6", "my main:10" })

local lenses = ask("codeLens", 1, "|")
expect({ #lenses, lenses[1].range.start.line }, { 1, 6 })
assert(lenses[1].command.title:match("%d+ bytes of stack, %d+ instructions"), lenses[1].command.title)

set_line(10, "    let low = x band 15; if low > 3 { for i in 0..low { sign(i as Word); } }")
expect(hover(10, "let |low"), "low: i32\nProved to be in `0..=15` here.")
expect(hover(10, "0..|low"), "low: i32\nProved to be in `4..=15` here.")
expect(hover(10, "for |i"), "i: i32\nProved to be in `0..=14` here.")
set_line(10, "    let mut n = 1; for _ in 0..2 { let r = &mut n; *r = 9; }")
expect(hover(10, "&mut |n"), "n: Word\n")
set_line(10, "    let other = sign(3);")

local function completions(typed, sought)
  local old = line(10)
  set_line(10, "    " .. typed)
  local labels = vim.tbl_map(function(it) return it.label end, ask("completion", 10, typed .. "|"))
  set_line(10, old)
  return vim.tbl_filter(function(it) return vim.tbl_contains(labels, it) end, sought)
end
expect(completions("point.", { "x", "y", "area", "abs", "let" }), { "x", "y", "area" })
expect(completions("x.sat", { "saturating_add", "area" }), { "saturating_add" })
expect(completions("shapes::", { "size", "Point", "hidden", "sign" }), { "size", "Point" })
expect(completions("Mode::", { "Idle", "Run", "mode" }), { "Idle", "Run" })
expect(completions("math::", { "sin", "size" }), { "sin" })
expect(completions("mo", { "mode", "sign", "shapes", "let", "other" }), { "mode", "sign", "shapes", "let" })

local function rename(number, context, name)
  local edit, refusal = ask("rename", number, context, { newName = name })
  if edit then
    vim.lsp.util.apply_workspace_edit(edit, client.offset_encoding)
  end
  return refusal and refusal.message
end
assert(rename(9, "|mode", "point"):find("clash"))
assert(rename(9, "|mode", "loop"):find("cannot stand"))
assert(rename(9, "|mode", "a b"):find("not a name"))
expect(rename(7, "(|x", "width"), nil)
expect(line(8), "    /* 🦀 */ let point = shapes::Point { x: width, y: 2 };")
expect(rename(7, "(|width", "x"), nil)
set_line(8, "    /* 🦀 */ let point = shapes::Point { x, y: 2 };")
expect(rename(3, "self.|x", "left"), nil)
expect(line(8), "    /* 🦀 */ let point = shapes::Point { left: x, y: 2 };")

-- The other file has the new name only in its buffer, and the server must read it from there.
await_codes({ "E0206@3:58", "E0206@8:43" })
local shapes = vim.fn.bufnr("shapes.plim")
expect(line(4, shapes), "pub fn size(p: Point) -> i32 { p.left + p.y }")
vim.lsp.buf_attach_client(shapes, id)
await_codes({})
vim.api.nvim_buf_call(shapes, function() vim.cmd("silent write") end)

set_line(10, "    let other = true && false;")
await_codes({ "E0105@10:21" })
set_line(10, "    for i in 0..x {}")
await_codes({ "E0701@10:4" })

set_line(4, "enum  Mode{Idle,Run,}")
vim.lsp.util.apply_text_edits(ask("formatting", 1, "|"), buffer, client.offset_encoding)
assert(vim.tbl_contains(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), "enum Mode { Idle, Run }"))

client.stop()
assert(vim.wait(PATIENCE, client.is_stopped))
io.stdout:write("passed")
vim.cmd("qall!")
