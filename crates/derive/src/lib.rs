//! `#[derive(Data)]`, which `plimsoll::embed` offers and documents.
//!
//! A struct is treated as an enum with one nameless variant. Offsets and discriminants come from
//! the program's interface at run time, so the Rust type needs no `repr`. A struct that turns out
//! to have the program's layout is plain, and is not converted at all.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Fields, Member, parse_macro_input, parse_quote};

#[proc_macro_derive(Data)]
pub fn derive_data(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(parse_macro_input!(input)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// What one variant adds to each method.
struct Arms {
    fits: TokenStream,
    write: TokenStream,
    read: TokenStream,
}

fn arms(position: usize, name: &str, path: TokenStream, fields: &Fields) -> Arms {
    let members: Vec<Member> = fields.members().collect();
    let names = members.iter().map(|member| match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    });
    let types = fields.iter().map(|field| &field.ty);
    let indices: Vec<usize> = (0..members.len()).collect();
    let bindings: Vec<_> = indices.iter().map(|index| format_ident!("member{index}")).collect();
    Arms {
        fits: quote! {
            (#name, &[#((#names, <#types as ::plimsoll::embed::Data>::fits)),*])
        },
        write: quote! {
            #path { #(#members: ref #bindings),* } => {
                ty.write_variant(#position, bytes);
                #(ty.write_member(#position, #indices, #bindings, bytes);)*
            }
        },
        read: quote! {
            #position => #path { #(#members: ty.read_member(#position, #indices, bytes)?),* },
        },
    }
}

fn is_plain(data: &Data) -> TokenStream {
    let Data::Struct(data) = data else { return quote!(false) };
    let (members, types) = (data.fields.members(), data.fields.iter().map(|field| &field.ty));
    quote! {
        ::plimsoll::embed::is_plain_record(::core::mem::size_of::<Self>(), &[#((
            <#types as ::plimsoll::embed::Data>::IS_PLAIN,
            ::core::mem::offset_of!(Self, #members),
            ::core::mem::size_of::<#types>(),
        )),*])
    }
}

fn expand(mut input: DeriveInput) -> syn::Result<TokenStream> {
    let variants: Vec<Arms> = match &input.data {
        Data::Struct(data) => vec![arms(0, "", quote!(Self), &data.fields)],
        Data::Enum(data) => {
            let variant = |(position, variant): (usize, &syn::Variant)| {
                let name = &variant.ident;
                arms(position, &name.unraw().to_string(), quote!(Self::#name), &variant.fields)
            };
            data.variants.iter().enumerate().map(variant).collect()
        }
        Data::Union(_) => {
            return Err(syn::Error::new_spanned(&input.ident, "Plimsoll has no unions"));
        }
    };
    for parameter in input.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::plimsoll::embed::Data));
    }
    let (name, (generics, arguments, clauses)) = (&input.ident, input.generics.split_for_impl());
    let (fits, is_plain) = (variants.iter().map(|arms| &arms.fits), is_plain(&input.data));
    let (writes, reads) =
        (variants.iter().map(|arms| &arms.write), variants.iter().map(|arms| &arms.read));
    Ok(quote! {
        impl #generics ::plimsoll::embed::Argument for #name #arguments #clauses {
            type Way = ::plimsoll::embed::ByValue;
        }

        unsafe impl #generics ::plimsoll::embed::Data for #name #arguments #clauses {
            const IS_PLAIN: bool = #is_plain;

            fn fits(ty: ::plimsoll::embed::Described<'_>) -> bool {
                ty.stands_for::<Self>(&[#(#fits),*])
            }

            fn write(&self, ty: ::plimsoll::embed::Described<'_>, bytes: &mut [u8]) {
                match *self { #(#writes)* }
            }

            fn read(ty: ::plimsoll::embed::Described<'_>, bytes: &[u8]) -> ::core::option::Option<Self> {
                ::core::option::Option::Some(match ty.read_variant(bytes)? {
                    #(#reads)*
                    _ => return ::core::option::Option::None,
                })
            }
        }
    })
}
