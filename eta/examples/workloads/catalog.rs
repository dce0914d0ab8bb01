//! The workloads by name. Tests and benchmarks include this file too.

#[path = "resource.rs"]
mod resource;
#[path = "scheduling.rs"]
mod scheduling;
#[path = "store.rs"]
mod store;
#[path = "tlp.rs"]
mod tlp;

pub(crate) type Workload = Box<dyn Fn(eta::World) + Sync>;

/// `name` is a family and its sizes, such as `store_2_2_2`.
pub(crate) fn by_name(name: &str, bug: bool) -> Option<Workload> {
    let mut words = name.split('_');
    let family = words.next()?;
    let sizes: Vec<usize> = words
        .map(|size| size.parse().ok().filter(|&size| size > 0))
        .collect::<Option<_>>()?;
    Some(match (family, &sizes[..]) {
        ("resource", &[users]) => Box::new(move |world| resource::set_up(world, users, bug)),
        ("store", &[users, fronts, backs]) => {
            Box::new(move |world| store::set_up(world, users, fronts, backs, bug))
        }
        ("scheduling", &[users]) => Box::new(move |world| scheduling::set_up(world, users, bug)),
        ("tlp", &[]) => Box::new(move |world| tlp::set_up(world, 4, bug)),
        ("tlp", &[workers]) => Box::new(move |world| tlp::set_up(world, workers, bug)),
        _ => return None,
    })
}
